/* Gathers what the status page shows, in two batches on every member. The first brings each
 * worker's summary and its most popular topics; the second counts those topics' subscribers
 * everywhere. */
#pragma once

#include "server/admin/single_flight.h"
#include "server/calls/batch.h"

/* The answer holds three runs of bytes, as encode_bytes() writes them: the summaries, as a result's
 * names of record 0; a PUBSUB_COUNT record for each topic, some more than once; and a 32-bit count
 * for each of those. */
struct status_query {
    struct single_flight single_flight;
    struct batch_runner *runner;
    const atomic_bool *may_run;

    struct batch *batch;
    struct task task;
    void (*on_done)(struct task *task);
    struct buffer findings;
};

/* `runner` is the first worker's. No batch starts while `*may_run` is false. */
void status_query_init(struct status_query *query, struct batch_runner *runner,
                       const atomic_bool *may_run);
void status_query_fini(struct status_query *query);
