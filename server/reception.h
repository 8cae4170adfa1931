/* The ports that clients connect to. Each new client goes to the worker that has the fewest. For
 * the first worker's thread alone. */
#pragma once

#include "server/net/listener.h"

struct node;

struct reception {
    struct node *node;
    struct listener listener;
    struct listener tls_listener;
    uint64_t *adopted; /* by each worker, ever */
    uint64_t last_client_id;
};

void reception_init(struct reception *reception, struct node *node);
void reception_fini(struct reception *reception);

/* Clients can connect from now on, and wait in the kernel until reception_start(). Logs the cause
 * of a failure. */
int reception_open(struct reception *reception);
void reception_start(struct reception *reception);

/* Closes whichever ports are open. The memory is in use until the loop has ended. */
void reception_close(struct reception *reception);
