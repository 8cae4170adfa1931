/* Closes the client that holds most when max-client-memory is passed. The limit spans the workers,
 * so one task asks each for its largest client, and then goes back to the one with the very
 * largest.
 */
#pragma once

#include "server/net/net.h"

struct eviction {
    struct list nets;
    atomic_bool is_busy;

    /* These belong to whichever thread has the task. */
    struct task task;
    struct net *at;
    struct net *holder;
    size_t largest;
};

void eviction_init(struct eviction *eviction);

/* Before any worker runs. */
void eviction_add(struct eviction *eviction, struct net *net);

/* For any worker that finds the limit passed. Does nothing if a round is under way. */
void eviction_start(struct eviction *eviction, struct net *from);
