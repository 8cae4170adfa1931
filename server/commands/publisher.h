/* Broadcasts the store's publications (see store/publications.h) from the node that serves it, and
 * passes over those that arrive again from the next such node. Each worker has one.
 *
 * A publication is a call that names it, and all the rest of that batch. */
#pragma once

#include "server/commands/services.h"

/* Each change of server adds one or two. */
#define PUBLISHER_MAX_RANGES 64

struct publisher {
    const struct services *services;
    struct batch_watcher watcher;
    struct ring sent; /* the ids that have yet to settle */
    void (*on_settled)(void *context, uint64_t id);
    void *context;
    bool is_closed; /* its owner sets this to have no more sent */

    struct id_range {
        uint64_t first;
        uint64_t count;
    } seen[PUBLISHER_MAX_RANGES];
    size_t range_count;  /* ever; the oldest are overwritten */
    uint64_t settled_id; /* the last of which its sender has said so */
};

void publisher_init(struct publisher *publisher, const struct services *services,
                    void (*on_settled)(void *context, uint64_t id), void *context);
void publisher_fini(struct publisher *publisher);

/* Not for use during a command. */
void publisher_send(struct publisher *publisher, struct slice publication);
