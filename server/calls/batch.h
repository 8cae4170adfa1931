/* One batch of calls on its way round: its home worker runs it, posts it to the node's other
 * workers and perhaps to the other members, and adds up what comes back. Threads share only the
 * records and their split, which do not change, and each worker task belongs to one thread at a
 * time. */
#pragma once

#include "cluster/cluster.h"
#include "server/calls/batch_runner.h"

struct worker_task {
    struct task task;
    struct batch *batch;
    struct batch_runner *host;
    struct batch_result result;
    const struct share *share; /* if the result is of that alone */
};

struct batch {
    struct batch_runner *home;
    /* Called on the home worker when all workers have run it, and again when it has settled. It may
     * free the batch once both are so, and must start no other. */
    void (*on_progress)(struct batch *batch);
    void *owner;

    struct blob *blob; /* its records and its stamp */
    struct slice records;
    struct stamp stamp;
    struct split *split; /* may be NULL */
    size_t record_count; /* for this node's own batches only */
    uint64_t made_us;
    bool is_foreign;
    struct cluster_batch_id id; /* if foreign */
    struct list link;           /* the owner's */

    struct batch_result result; /* of this node */
    size_t workers_out;
    bool is_on_bus;
    struct worker_task bus; /* its result is that of the other members */
    struct worker_task tasks[];
};

/* A batch that all subscriptions get, whatever their age. */
struct batch *batch_new(struct batch_runner *home, bool is_foreign,
                        void (*on_progress)(struct batch *batch), void *owner);
void batch_free(struct batch *batch);

/* Runs records on the home worker alone, ahead of batch_start(). */
void batch_run_early(struct batch *batch, struct slice records);

/* Empties `records`, and runs them on every worker, but for the first `offset` bytes on its own.
 * With `needs_bus`, the other members get them too. on_progress may be called before it returns. */
void batch_start(struct batch *batch, struct buffer *records, size_t offset, bool needs_bus);

/* Likewise for another member's batch, to which it takes a reference. */
void batch_start_foreign(struct batch *batch, struct blob *blob);

/* Adds what the other members gave to a complete batch's own result. */
void batch_merge_results(struct batch *batch);

static inline bool batch_is_complete(const struct batch *batch)
{
    return batch->workers_out == 0 && !batch->is_on_bus;
}

/* For cluster_application, whose tokens are batches. */
void batch_on_answer(void *context, void *token, struct slice answer);
void batch_on_settled(void *context, void *token);
