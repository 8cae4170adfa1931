/* Returns a job that a blocking command took for a client that was no longer there to get it. */
#pragma once

#include "server/store/worker.h"

/* `command` is as message_put_command() wrote it. Both are copied, and wait out any outage. */
void undo_submit(struct store_worker *store, struct slice command, struct slice reply);
