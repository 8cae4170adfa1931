/* What one worker tells the status page of any member. */
#pragma once

#include "common/json.h"
#include "server/admin/top_channels.h"
#include "server/commands/services.h"
#include "server/store/store.h"

enum summary_function {
    /* Names one thing: a JSON object with the worker's slowest subscribers, traffic and cuts and,
     * from a node's first worker, the node's figures. Other releases read it, so only add keys. */
    SUMMARY_DESCRIBE = FUNCTIONS_OF_STATUS,
    /* Names a few topics with many subscribers, each after its kind. */
    SUMMARY_LIST_POPULAR,
};

struct summary {
    const struct node_info *node;
    struct store *store;
    struct pubsub *pubsub;
    struct top_channels top_channels;
    json_t *slow_subscribers;
    uint64_t rest_until_us;
};

/* `store` is NULL but on the first worker, which speaks for the node. */
void summary_init(struct summary *summary, const struct node_info *node, struct store *store,
                  struct pubsub *pubsub, struct function_table *functions);
void summary_fini(struct summary *summary);
