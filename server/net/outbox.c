#include "server/net/outbox.h"

#include "common/memory.h"

/* Chunks double from one to the other, so that a lone reply costs little and a flood few calls. */
#define LEAST_CHUNK_SIZE ((size_t)512)
#define MOST_CHUNK_SIZE (32 * KIB)

/* Its own bytes, or a part of a shared buffer. */
struct chunk {
    struct chunk *next;
    const char *start;
    const char *end; /* for the last chunk, see sync_last() */
    struct shared_buffer *shared;
    size_t allocated;
    char bytes[];
};

struct shared_buffer *shared_buffer_new(struct stats *stats, struct blob *blob)
{
    struct shared_buffer *shared = memory_new(sizeof(*shared));
    *shared = (struct shared_buffer){.references = 1, .blob = blob};
    if (blob->charges++ == 0)
        stats_add(stats, STAT_CLIENT_MEMORY, blob->bytes.size);
    return shared;
}

void shared_buffer_unref(struct stats *stats, struct shared_buffer *shared)
{
    if (!shared || --shared->references > 0)
        return;
    if (--shared->blob->charges == 0)
        stats_subtract(stats, STAT_CLIENT_MEMORY, shared->blob->bytes.size);
    blob_unref(shared->blob);
    free(shared);
}

/* Appending moves only the cursor, so that it touches no memory but the outbox and the bytes. */
static void sync_last(struct outbox *outbox)
{
    if (outbox->cursor)
        outbox->last->end = outbox->cursor;
}

static struct chunk *add_chunk(struct outbox *outbox, struct stats *stats, size_t allocated)
{
    struct chunk *chunk = memory_new(allocated);
    *chunk = (struct chunk){.allocated = allocated};
    stats_add(stats, STAT_CLIENT_MEMORY, allocated);

    sync_last(outbox);
    *(outbox->last ? &outbox->last->next : &outbox->first) = chunk;
    outbox->last = chunk;
    outbox->cursor = NULL;
    outbox->limit = NULL;
    return chunk;
}

static void drop_first(struct outbox *outbox, struct stats *stats)
{
    struct chunk *chunk = outbox->first;
    outbox->first = chunk->next;
    if (!outbox->first) {
        outbox->last = NULL;
        outbox->cursor = outbox->limit = NULL;
    }
    stats_subtract(stats, STAT_CLIENT_MEMORY, chunk->allocated);
    shared_buffer_unref(stats, chunk->shared);
    free(chunk);
}

void outbox_fini(struct outbox *outbox, struct stats *stats)
{
    while (outbox->first)
        drop_first(outbox, stats);
    outbox->size = 0;
}

void outbox_append(struct outbox *outbox, struct stats *stats, struct slice bytes)
{
    size_t allocated = LEAST_CHUNK_SIZE;
    if (outbox->cursor) {
        size_t room = (size_t)(outbox->limit - outbox->cursor);
        outbox_try_append(outbox, SLICE(""), slice_take(&bytes, MIN(room, bytes.size)));
        allocated = MIN(2 * outbox->last->allocated, MOST_CHUNK_SIZE);
    }
    if (bytes.size == 0)
        return;

    allocated = MAX(allocated, sizeof(struct chunk) + bytes.size);
    struct chunk *chunk = add_chunk(outbox, stats, allocated);
    chunk->start = chunk->bytes;
    outbox->cursor = chunk->bytes;
    outbox->limit = (char *)chunk + allocated;
    outbox_try_append(outbox, SLICE(""), bytes);
}

void outbox_share(struct outbox *outbox, struct stats *stats, struct shared_buffer *shared,
                  struct slice bytes)
{
    struct chunk *chunk = add_chunk(outbox, stats, sizeof(struct chunk));
    chunk->shared = shared_buffer_ref(shared);
    chunk->start = bytes.data;
    chunk->end = bytes.data + bytes.size;
    outbox->size += bytes.size;
}

size_t outbox_peek(struct outbox *outbox, struct iovec *vectors, size_t max)
{
    size_t count = 0;
    sync_last(outbox);
    for (struct chunk *at = outbox->first; at && count < max; at = at->next)
        vectors[count++] = (struct iovec){(void *)at->start, (size_t)(at->end - at->start)};
    return count;
}

void outbox_consume(struct outbox *outbox, struct stats *stats, size_t size)
{
    outbox->size -= size;
    while (outbox->first) {
        struct chunk *chunk = outbox->first;
        size_t taken = MIN(size, (size_t)(chunk->end - chunk->start));
        chunk->start += taken;
        size -= taken;
        if (chunk->start < chunk->end)
            return;
        drop_first(outbox, stats);
    }
}
