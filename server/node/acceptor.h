/* The ports that clients connect to. Each new client goes to the worker that has the fewest. For
 * the first worker's thread alone. */
#pragma once

#include "server/net/listener.h"

struct node;

struct acceptor {
    struct node *node;
    struct listener listener;
    struct listener tls_listener;
    uint64_t *adopted; /* by each worker, ever */
    uint64_t last_client_id;
};

void acceptor_init(struct acceptor *acceptor, struct node *node);
void acceptor_fini(struct acceptor *acceptor);

/* Clients can connect from now on, and wait in the kernel until acceptor_start(). Logs the cause
 * of a failure. */
int acceptor_open(struct acceptor *acceptor);
void acceptor_start(struct acceptor *acceptor);

/* Closes whichever ports are open. The memory is in use until the loop has ended. */
void acceptor_close(struct acceptor *acceptor);
