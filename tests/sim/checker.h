/* Asserts what the cluster promises. It knows only what its clients and an operator could see:
 * messages, replies, disconnects, the log and the status. It never looks inside a cluster. */
#pragma once

#include "tests/sim/world.h"

/* A call's header and bookkeeping in the log, generously. */
#define CALL_OVERHEAD_BYTES 128

void checker_init(struct process *process);

/* Fails the running test. The text begins with the promise that was broken. */
_Noreturn void checker_fail(const struct process *process, const char *format, ...) PRINTF_LIKE(2);

void checker_on_log(struct process *process, const char *line);
void checker_on_turn(struct process *process);
void checker_on_publish(struct sim_message *message);
void checker_on_delivery(struct sim_client *client, const struct sim_message *message);
void checker_on_arrival(struct process *process, struct sim_message *message);
void checker_on_run(struct process *process, struct sim_message *message, size_t deliveries);
void checker_on_answer(struct sim_message *message, const struct process *member, size_t count);
void checker_on_reply(struct sim_message *message);
void checker_on_loss(struct process *process);
void checker_on_disconnect(const struct sim_client *client);

/* Whether the process has joined, has nothing in flight, and is in step with just those running. */
bool checker_is_settled(struct process *process);

/* The cluster has settled, so whatever the client lacks now it will never get. */
void checker_on_settled(struct sim_client *client);

/* Whether the origin was a member, of a client's node or of one that can still tell it, at some
 * time since the client subscribed; or was given up before, and can now be seen to have ended. */
bool checker_was_member(struct process *process, uint64_t since_step, const struct process *origin);

/* Whether the client lacks an answered message of a node that has ended, and so has yet to be
 * closed. The cluster settled `waited_us` ago. */
bool checker_awaits_close(struct sim_client *client, uint64_t waited_us);
