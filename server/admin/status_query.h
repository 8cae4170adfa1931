/* Gathers what the status page shows, in two batches on every member. The first brings each
 * worker's summary and its most popular topics; the second counts those topics' subscribers
 * everywhere. It does not wait out member-timeout: the answer may lack some members. */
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

    uint64_t started_us;
    struct batch *batch; /* that is awaited, or NULL */
    struct task task;
    void (*on_done)(struct status_query *query, const struct batch_result *result);
    uv_timer_t timer;
    struct buffer findings;
};

/* `runner` is the first worker's. No batch starts while `*may_run` is false. */
void status_query_init(struct status_query *query, struct batch_runner *runner,
                       const atomic_bool *may_run);

/* From now on nobody waits for an answer. Call status_query_fini() after the loop has ended. */
void status_query_close(struct status_query *query);
void status_query_fini(struct status_query *query);
