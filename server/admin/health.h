/* Shows that every worker's loop turns, by passing one task through them all. */
#pragma once

#include "server/admin/single_flight.h"
#include "server/calls/batch.h"

struct health {
    struct single_flight single_flight; /* it gets an answer if they do */
    const struct batch_runners *runners;
    struct task task;
    size_t workers_left;
};

void health_init(struct health *health, const struct batch_runners *runners);
