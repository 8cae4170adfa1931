/* A TCP connection that never blocks once it is open, with or without TLS. Any failure ends the
 * program. */
#pragma once

#include <netdb.h>
#include <openssl/types.h>

#include "common/address.h"
#include "common/buffer.h"
#include "tests/bench/load/options.h"

struct endpoint {
    struct address address;
    struct addrinfo *resolved;
    SSL_CTX *tls; /* or NULL */
    struct timeval patience;
};

struct transport {
    int socket;
    SSL *tls; /* or NULL */
};

void endpoint_init(struct endpoint *endpoint, const char *host_and_port,
                   const struct options *options);
void endpoint_fini(struct endpoint *endpoint);

void transport_init(struct transport *transport, const struct endpoint *endpoint);
void transport_fini(struct transport *transport);

/* Takes from `bytes` what there is room for. The next call must pass what is left. */
void transport_send(struct transport *transport, struct slice *bytes);

/* Adds what has arrived, if anything. Whatever it leaves keeps the socket readable. */
void transport_receive(struct transport *transport, struct buffer *input);
