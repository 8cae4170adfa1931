/* Mutual TLS for the bus: its rules, on top of a certificate, a key and authorities. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>

/* Nodes are dialed at addresses that come and go, so every node's certificate has this name. */
#define BUS_TLS_NAME "fanbus"

/* Sets the rules in a context that demands the other side's certificate, and tries a handshake with
 * itself. Returns why that failed, or NULL. */
const char *bus_tls_prepare(SSL_CTX *context);

/* Of a prepared context. It has no BIO yet. */
SSL *bus_tls_new_session(SSL_CTX *context, bool is_dialing);
