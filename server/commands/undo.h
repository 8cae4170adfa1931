/* Takes back what the store did for a client that turns out to have no use for it. Nobody waits for
 * these requests, and they wait out any outage. */
#pragma once

#include "server/store/worker.h"

/* Returns the job that a blocking command took. `command` is as message_put_command() wrote it.
 * Both are copied. */
void undo_submit(struct store_worker *store, struct slice command, struct slice reply);

/* Takes over the tokens, and releases them. */
void undo_watches(struct store_worker *store, struct buffer *watches);

/* Tells the store that the jobs so far have been written, or it would return them if this node
 * ended. */
void undo_prevent(struct store_worker *store);

/* REQUEST_HOLD and its kind. Takes over `contents`. */
void undo_for_held_job(struct store_worker *store, enum request_flag flag, struct buffer *contents);
