/* A certificate, its key and the rules for TLS, ready for OpenSSL to make sessions from. */
#pragma once

#include <openssl/types.h>

#include "common/buffer.h"

/* The paths of PEM files. */
struct tls_files {
    char *certificate; /* with the chain that leads to its authority */
    char *key;
    char *authorities; /* if set, the other side must show a certificate that one of them signed */
};

/* Returns NULL with the cause in `error`, which calls the settings `prefix` and "-cert-file" and so
 * on. Sessions keep what they need of a context that has been freed. */
SSL_CTX *tls_context_new(const struct tls_files *files, const char *prefix, struct buffer *error);

/* Accepts NULL. */
void tls_context_free(SSL_CTX *context);

/* Why this thread's last call to OpenSSL failed. Clears that. */
const char *tls_take_error(void);
