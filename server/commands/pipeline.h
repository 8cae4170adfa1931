/* A client's commands on their way through the store, with the publishes that came between them.
 *
 * They go as one request at a time, so they keep their order through every retry, share a sync, and
 * wait while the client does not read. A publish is made once what came before it is committed. */
#pragma once

#include "server/commands/command.h"

/* The handler of every command of the store. */
command_handler pipeline_add;

/* Whether a command may be added to the client's `pipeline`, instead of waiting for its end. If so,
 * it must be given to pipeline_add(). */
bool pipeline_admits(const struct invocation *invocation);

/* The rest accept a client that has none. */

/* Has the command that it waits in time out now. Returns whether there is one. */
bool pipeline_unblock(struct client *client, bool with_error);

/* Its outbox has room again. */
void pipeline_on_room(struct client *client);

/* The client will wait for no job, since it may never read one. It is finished if it would have to.
 */
void pipeline_on_leave(struct client *client);

/* Whether `user` has the right to the keys that the client is waiting on, if any. */
bool pipeline_may_block(const struct client *client, const struct user *user);
