/* What one worker tells the status page of any member: a JSON object with its slowest subscribers
 * and, from a node's first worker, the node's figures. Other versions read it, so only add keys. */
#pragma once

#include "common/json.h"
#include "server/admin/ranking.h"

struct summary {
    struct worker *worker;
    struct ranking ranking;
    json_t *slow_subscribers;
    uint64_t rest_until_us;
};

void summary_init(struct summary *summary, struct worker *worker);
void summary_fini(struct summary *summary);

/* Runs FUNCTION_SUMMARIZE. */
void summary_describe(struct summary *summary, struct tally *tally);

/* An incarnation as a string, because JavaScript's numbers are too short for it. */
json_t *summary_node_id(uint64_t incarnation);
