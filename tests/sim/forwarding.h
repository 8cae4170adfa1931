/* A process's part in the store: the real sessions, leader tracker, server and command handlers,
 * with the threads between them reduced to mailboxes that are run at random times. NODE_A is the
 * queue node.
 *
 * Each function does nothing in a simulation that has no jobs; see jobs.h. */
#pragma once

#include "server/store/session.h"
#include "tests/sim/world.h"

#define FORWARDING_WORKERS 2

/* Returns what cluster_options needs. */
struct cluster_peer_callbacks forwarding_start(struct process *process);

void forwarding_take_turn(struct process *process);

/* Ends the server's epoch and sends word of it, as a node does before it says goodbye. */
void forwarding_close(struct process *process);

/* What was not committed is lost, and so is what was committed and not yet sent. */
void forwarding_stop(struct process *process);

/* The others need a running process that has queues. */
struct session *forwarding_session(const struct process *process, size_t worker);

/* For how long that session has been told that there is no way to the server. */
uint64_t forwarding_outage_us(const struct process *process, size_t worker);

/* Whether it is being closed or stopped. */
bool forwarding_is_ending(const struct process *process);

/* Dooms the transaction of the queue node's turn or command that is `steps` from now. Zero is for
 * none. */
void forwarding_fail_commit(struct process *process, uint64_t steps);

/* Whether its server pauses after such a failure. */
bool forwarding_has_failed(const struct process *process);

/* Whether it holds no request, waiter or message, and knows just the nodes that are running. */
bool forwarding_is_idle(const struct process *process);
