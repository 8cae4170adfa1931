/* Enforces max-client-memory, which spans the workers: one task asks each for its largest client,
 * and then has the worker with the very largest disconnect it. */
#pragma once

#include <stdatomic.h>

#include "common/mailbox.h"

struct worker;

/* Zeroed at first. The fields belong to whichever thread has the task. */
struct shedder {
    atomic_bool is_busy;
    struct task task;
    struct worker *at;
    struct worker *holder;
    size_t largest;
};

/* For any worker that finds the limit passed. Does nothing if a round is under way. */
void shedder_start(struct shedder *shedder, struct worker *from);
