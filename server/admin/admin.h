/* What http-port serves: health, metrics and the status page. docs/monitoring.md describes them.
 * These functions are for the first worker's thread, unless they say otherwise. */
#pragma once

#include <stdbool.h>

/* For each address. Each takes a thread and a file descriptor. */
#define ADMIN_MAX_CONNECTIONS 64

struct node;
struct worker;
struct admin;

struct admin *admin_new(struct node *node);

/* Listens if http-port is set. Logs the cause of a failure. */
int admin_start(struct admin *admin);

/* The store is open, and the first worker's loop is about to run. Until then /healthz says 200
 * without asking the workers, and /metrics leaves out the queues. */
void admin_on_started(struct admin *admin);

/* What /readyz says; at first, no. */
void admin_set_ready(struct admin *admin, bool is_ready);

/* For that worker's thread. Every node has them, since any member may ask. */
struct summary *admin_summary_of(struct worker *worker);

/* Stop it before the workers, and free it after their loops have ended. */
void admin_stop(struct admin *admin);
void admin_free(struct admin *admin);
