/* Bytes waiting to be written to one client, oldest first. Small pieces are copied in and large
 * ones are shared. A zeroed outbox is empty, and an empty one holds no memory.
 *
 * Memory is counted in the worker's STAT_CLIENT_MEMORY; shared bytes count once on the node. */
#pragma once

#include <sys/uio.h>

#include "common/blob.h"
#include "server/stats/stats.h"

/* A blob as shared by one worker's outboxes. */
struct shared_buffer {
    size_t references;
    struct blob *blob;
};

struct outbox {
    char *cursor; /* the free room in the last chunk */
    char *limit;
    size_t size;
    struct chunk *first;
    struct chunk *last;
};

/* Takes over the caller's reference to `blob`. */
struct shared_buffer *shared_buffer_new(struct stats *stats, struct blob *blob);

static inline struct shared_buffer *shared_buffer_ref(struct shared_buffer *shared)
{
    shared->references++;
    return shared;
}

/* Accepts NULL. */
void shared_buffer_unref(struct stats *stats, struct shared_buffer *shared);

/* Frees the contents and leaves the outbox empty and usable. */
void outbox_fini(struct outbox *outbox, struct stats *stats);

/* Appends both if that needs no memory, which it always does when the outbox is empty. */
static inline bool outbox_try_append(struct outbox *outbox, struct slice head, struct slice body)
{
    char *cursor = outbox->cursor;
    if (!cursor || (size_t)(outbox->limit - cursor) < head.size + body.size)
        return false;
    outbox->cursor += head.size + body.size;
    outbox->size += head.size + body.size;
    slice_copy(slice_copy(cursor, head), body);
    return true;
}

void outbox_append(struct outbox *outbox, struct stats *stats, struct slice bytes);

/* Appends `bytes`, which lie in `shared`, and takes a reference to it. */
void outbox_share(struct outbox *outbox, struct stats *stats, struct shared_buffer *shared,
                  struct slice bytes);

/* Points up to `max` vectors at the oldest bytes, and returns how many. */
size_t outbox_peek(struct outbox *outbox, struct iovec *vectors, size_t max);

/* Drops `size` bytes that outbox_peek() showed. */
void outbox_consume(struct outbox *outbox, struct stats *stats, size_t size);
