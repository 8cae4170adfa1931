/* One node's figures in Prometheus's text format. They hold no name that a client chose, but for
 * those of streams and their groups if `has_names`. */
#pragma once

#include "server/commands/services.h"
#include "server/store/store.h"

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* For any thread. It asks nothing of the workers, and so works when they are stuck. It leaves
 * out the queues until the node has started. */
void metrics_write(struct buffer *out, const struct node_info *node, struct store *store,
                   bool is_ready, bool has_names);
