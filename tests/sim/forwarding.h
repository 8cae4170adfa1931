/* A process's part in the work queues: the real desks, router and service, with the threads between
 * them reduced to mailboxes that are run at random times. NODE_A is the queue node.
 *
 * Each function does nothing in a simulation that has no jobs; see jobs.h. */
#pragma once

#include "server/queue/desk.h"
#include "tests/sim/world.h"

#define FORWARDING_DESKS 2

/* Returns what cluster_options needs. */
struct cluster_peer_callbacks forwarding_start(struct process *process);

void forwarding_take_turn(struct process *process);

/* Ends the service and sends word of it, as a node does before it says goodbye. */
void forwarding_close(struct process *process);

/* What was not committed is lost. */
void forwarding_stop(struct process *process);

/* These two need a running process that has queues. */
struct desk *forwarding_desk(const struct process *process, size_t index);

/* Whether it holds no order, waiter or message, and knows just the nodes that are running. */
bool forwarding_is_idle(const struct process *process);
