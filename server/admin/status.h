/* /status.json: the whole cluster, as docs/monitoring.md describes it. */
#pragma once

#include "server/commands/services.h"
#include "server/store/store.h"

/* For any thread. `findings` are a status_query's. */
void status_write(struct buffer *out, const struct node_info *node, struct store *store,
                  struct slice findings);
