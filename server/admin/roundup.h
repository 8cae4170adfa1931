/* Gathers what the status page shows, in two calls on every member. The first brings each worker's
 * summary and its most popular topics; the second counts those topics' subscribers everywhere. */
#pragma once

#include "server/admin/inquiry.h"
#include "server/pubsub/batcher.h"

/* The inquiry's answer holds three runs of bytes, as encode_bytes() writes them: the summaries, as
 * a tally's names of record 0; a FUNCTION_COUNT record for each topic, some more than once; and a
 * 32-bit count for each of those. */
struct roundup {
    struct inquiry inquiry;
    struct worker *worker;
    struct errand errand;
    struct buffer findings;
};

/* `worker` is the node's first. */
void roundup_init(struct roundup *roundup, struct worker *worker);
void roundup_fini(struct roundup *roundup);
