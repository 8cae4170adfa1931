/* A node's workers, as far as batches are concerned. */
#pragma once

#include "common/loop.h"
#include "server/calls/skip_queue.h"

struct batch_runner {
    struct loop *loop;
    struct batch_runners *all;
    size_t own_batches; /* made here for this node, and not yet freed */
    struct stamp next_stamp;
    struct function_table functions;
    struct skip_queue skip_queue;
    bool observes_records; /* if not, on_batch may be given none, and later */
    /* Optional. Sees each batch that has a stamp, before the worker runs it. */
    void (*on_batch)(void *observer, struct slice records, const struct batch_run *run);
    void *observer;
};

/* The node's. The first has the bus. */
struct batch_runners {
    struct batch_runner *each;
    size_t count;
    struct splitter splitter; /* it has no interests if there is one worker */
    struct budget *budget;
    struct membership *membership; /* NULL without a bus */
};

void batch_runners_init(struct batch_runners *all, size_t count, const struct hash_key *key,
                        struct budget *budget);
void batch_runners_fini(struct batch_runners *all);

/* NULL on a node with one worker. */
struct interest *batch_runner_interest(const struct batch_runner *runner);

/* Shows on_batch the batches that the worker has been spared. */
void batch_runner_catch_up(struct batch_runner *runner);

/* Likewise, for when a batch that was posted to it has arrived. */
void batch_runner_on_posted(struct batch_runner *runner);

/* Shows on_batch one that is about to be run. */
void batch_runner_observe(const struct batch_runner *runner, struct slice records,
                          const struct batch_run *run);
