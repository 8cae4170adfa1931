/* A run of a list's items that shares one record, and its copy in memory.
 *
 *     chunk   key    the list's prefix (lists_names.h), u64 position
 *             value  u16 count of items (never 0), the items from left to right (lists_item.h)
 *
 * A list's first chunk has position 2^63, and each new one the next position outwards. Removing
 * from the middle leaves gaps. */
#pragma once

#include "server/queue/store/lists.h"
#include "server/queue/store/lists_item.h"
#include "server/queue/store/lists_key.h"

#define CHUNK_FIRST_POSITION (UINT64_C(1) << 63)
#define CHUNK_COUNT_SIZE sizeof(uint16_t)
#define CHUNK_CAPACITY (STORE_MAX_VALUE_SIZE - CHUNK_COUNT_SIZE)

struct chunk {
    struct lists_key key;
    size_t count;
    bool changed;
    size_t start; /* of the items, in `bytes` */
    size_t size;
    char bytes[CHUNK_COUNT_SIZE + 2 * CHUNK_CAPACITY]; /* room to grow at either end */
};

/* A walk over the stored chunks of a list that does not load them. */
struct chunk_walk {
    struct lists_key key;
    size_t count; /* of items in the chunk at `key` */
};

/* Starts outside the `from` end of the list that owns `list_key`. */
struct chunk_walk chunk_walk_start(struct lists_key list_key, enum list_end from);

/* Steps away from that end. A chunk must be there; if not, it fails the transaction. */
bool chunk_walk_next(struct chunk_walk *walk, struct store *store, enum list_end from);

void chunk_init(struct chunk *chunk, struct lists_key key);

/* The chunk must be there and be well-formed; if not, it fails the transaction. */
bool chunk_load(struct chunk *chunk, struct store *store, struct lists_key key);

/* Writes the chunk if it has changed, or deletes it if it is empty. */
void chunk_save(struct chunk *chunk, struct store *store);

/* `item` must fit. */
void chunk_push(struct chunk *chunk, enum list_end end, struct slice item);

/* The chunk must not be empty. The item stays valid until the chunk is pushed to or saved. */
struct slice chunk_pop(struct chunk *chunk, enum list_end end);

static inline bool chunk_fits(const struct chunk *chunk, struct slice item)
{
    return chunk->size + item.size <= CHUNK_CAPACITY;
}
