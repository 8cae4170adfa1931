/* Runs a transaction's commands.
 *
 * The store's commands run first, and their operations are applied as one step, so that nothing
 * else happens if the store refuses. Then the others run, with the store's replies in their places.
 * The client's reply queue is corked meanwhile, so that no message splits the reply. */
#pragma once

#include "server/commands/command.h"

/* Appends a checked command to `queued`. */
void exec_add_command(struct buffer *queued, const struct invocation *invocation);

/* Takes over `queued`, which has `count` commands with `flags` between them, and replies. */
void exec_start(struct client *client, struct buffer *queued, size_t count, unsigned flags);
