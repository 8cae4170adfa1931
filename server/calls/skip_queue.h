/* Lets a worker sleep through the batches that have nothing for it. It must still learn their
 * stamps, each source's in order, so those wait here. The worker takes them when it next turns, and
 * the effect is that of running the batches late. */
#pragma once

#include <pthread.h>

#include "server/calls/split.h"

struct skipped_batch {
    struct stamp stamp;
    uint64_t made_us;
};

struct skip_queue {
    pthread_mutex_t lock;
    size_t posted;         /* batches in the worker's mailbox, which nothing here may overtake */
    struct buffer skipped; /* of struct skipped_batch */
};

void skip_queue_init(struct skip_queue *queue);
void skip_queue_fini(struct skip_queue *queue);

/* For any thread. Returns whether the batch was skipped. If not, it must be posted to the worker.
 * `share` is NULL if the worker needs it in any case. */
bool skip_queue_offer(struct skip_queue *queue, const struct interest *interest,
                      const struct share *share, struct skipped_batch batch);

/* For the worker, which says whether it is about to run a posted batch. Free the result. */
struct buffer skip_queue_take(struct skip_queue *queue, bool has_posted);
