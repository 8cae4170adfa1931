/* Mutual TLS for the bus, in the form that NNG's tls+tcp transport takes. */
#pragma once

#include "common/buffer.h"

/* Nodes are dialed at addresses that come and go, so every node's certificate has this name. */
#define BUS_TLS_NAME "fanbus"

/* Terminated texts. */
struct bus_pem {
    struct buffer certificate;
    struct buffer key;
    struct buffer authorities;
};

/* Zeroed for plain TCP. */
struct bus_tls {
    struct nng_tls_config *listening;
    struct nng_tls_config *dialing;
};

/* Returns 0, or -EINVAL with the cause in `error` and `tls` zeroed. */
int bus_tls_init(struct bus_tls *tls, const struct bus_pem *pem, struct buffer *error);
void bus_tls_fini(struct bus_tls *tls);
