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

/* Listens if http-port is set, once every worker can be posted to. Logs the cause of a failure. */
int admin_start(struct admin *admin);

/* What /readyz says; at first, no. */
void admin_set_ready(struct admin *admin, bool is_ready);

/* For that worker's thread. Every node has them, since any member may ask. */
struct summary *admin_summary_of(struct worker *worker);

/* Stop it before the workers, and free it after their loops have ended. */
void admin_stop(struct admin *admin);
void admin_free(struct admin *admin);
