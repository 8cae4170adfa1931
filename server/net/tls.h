/* One connection's TLS, as bytes in and bytes out. OpenSSL never sees the socket, so that one
 * system call can carry many records. */
#pragma once

#include "server/net/outbox.h"
#include "server/net/tls_context.h"

#define TLS_RECORD_SIZE (16 * KIB)

struct tls {
    struct outbox sealed; /* records to be written, the handshake's too */
    bool has_ended;       /* the peer has said so, or there is a failure */
    const char *failure;
    uint64_t started_us; /* the connection's to keep; zero once the handshake is done */

    SSL *session;
    struct stats *stats;
    struct slice unread;
};

/* From then on it belongs to the thread that owns `stats`. */
struct tls *tls_new(SSL_CTX *server, struct stats *stats);

/* Accepts NULL. */
void tls_free(struct tls *tls);

bool tls_is_established(const struct tls *tls);

/* Uses all of `received`, and returns how much it has written to `plain`. With the record that was
 * unfinished before, that can be TLS_RECORD_SIZE more. */
size_t tls_unseal(struct tls *tls, struct slice received, char *plain);

/* Once `sealed` is empty, moves a large write's worth from `plain` to it, in full records. With
 * `is_last`, the end of `plain` is followed by TLS's own goodbye. */
void tls_seal(struct tls *tls, struct outbox *plain, bool is_last);
