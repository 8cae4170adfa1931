/* /status.json: the whole cluster, as docs/monitoring.md describes it. */
#pragma once

#include "common/buffer.h"

struct node;

/* For any thread. `findings` are a roundup's. */
void status_write(struct buffer *out, const struct node *node, struct slice findings);
