/* What http-port serves: health, metrics and the status page. docs/monitoring.md describes them.
 * These functions are for the first worker's thread. */
#pragma once

#include "server/commands/services.h"
#include "server/store/store.h"

/* For each address. Each takes a thread and a file descriptor. */
#define ADMIN_MAX_CONNECTIONS 64

struct admin_options {
    const struct node_info *node;
    struct log *log;
    struct access *access;
    struct store *store;
    struct batch_runners *runners;
};

struct admin *admin_new(const struct admin_options *options);

/* Adds the status page's functions to a worker. Every node needs them, since any member may ask. */
void admin_add_worker(struct admin *admin, size_t index, struct pubsub *pubsub);

/* Listens if http-port is set. Logs the cause of a failure. */
int admin_start(struct admin *admin);

/* The store is open, and the first worker's loop is about to run. Until then /healthz says 200
 * without asking the workers, and /metrics leaves out the queues. */
void admin_on_started(struct admin *admin);

/* What /readyz says; at first, no. */
void admin_set_ready(struct admin *admin, bool is_ready);

/* Stop it before the workers, and free it after their loops have ended. */
void admin_stop(struct admin *admin);
void admin_free(struct admin *admin);
