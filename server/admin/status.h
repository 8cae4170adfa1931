/* /status.json: the whole cluster, as docs/monitoring.md describes it. */
#pragma once

#include "server/commands/services.h"

/* For any thread. `findings` are a status_query's. */
void status_write(struct buffer *out, const struct node_info *node, struct slice findings);
