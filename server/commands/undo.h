/* Takes back what the store did for a client that turns out to have no use for it. Nobody waits for
 * these requests, and they wait out any outage. */
#pragma once

#include "server/store/worker.h"

/* Returns the job that a blocking command took. `command` is as message_put_command() wrote it.
 * Both are copied. */
void undo_submit(struct store_worker *store, struct slice command, struct slice reply);

/* Takes over the tokens, and releases them. */
void undo_watches(struct store_worker *store, struct buffer *watches);

/* Writes out the jobs that clients have been given, and then tells the store so, which would return
 * them if this node ended first. Not for use during a command. */
void undo_prevent(struct store_worker *store);
