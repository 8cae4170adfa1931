/* What the TLS settings name, read and checked: at the start, and again on SIGHUP. */
#pragma once

#include "server/settings/settings.h"

struct certificates {
    SSL_CTX *for_clients; /* NULL without tls-port */
    SSL_CTX *for_bus;     /* NULL without cluster-tls-cert-file */
};

/* Returns 0, or -EINVAL with one line in `error`. Call certificates_fini() either way. */
int certificates_load(struct certificates *certificates, const struct settings *settings,
                      struct buffer *error);

void certificates_fini(struct certificates *certificates);
