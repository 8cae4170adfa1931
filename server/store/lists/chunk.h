/* A run of a list's items that shares one record, and its copy in memory.
 *
 *     chunk   key    the list's id, u64 position
 *             value  u16 count of items (never 0), the items from left to right (item.h)
 *
 * A list's first chunk has position 2^63, and each new one lies further outwards, with a gap for
 * splitting a chunk in the middle. Version 1 left none. */
#pragma once

#include "server/store/keys/item.h"
#include "server/store/keys/record_key.h"

#define CHUNK_FIRST_POSITION (UINT64_C(1) << 63)
#define CHUNK_SPACING (UINT64_C(1) << 16)
#define CHUNK_COUNT_SIZE sizeof(uint16_t)
#define CHUNK_CAPACITY (STORE_MAX_VALUE_SIZE - CHUNK_COUNT_SIZE)

/* A chunk's page, and at worst a page of the tree for it alone. */
#define CHUNK_REWRITE_COST (8 * KIB)

enum list_end {
    LIST_LEFT,
    LIST_RIGHT,
};

static inline enum list_end list_end_opposite(enum list_end end)
{
    return end == LIST_LEFT ? LIST_RIGHT : LIST_LEFT;
}

struct chunk {
    struct record_key key;
    size_t count;
    bool changed;
    size_t start; /* of the items, in `bytes` */
    size_t size;
    char bytes[CHUNK_COUNT_SIZE + 2 * CHUNK_CAPACITY]; /* room to grow at either end */
};

/* A walk over the stored chunks of a list that does not load them. */
struct chunk_walk {
    struct record_key key;
    size_t count; /* of items in the chunk at `key` */
};

/* Starts outside the `from` end of the list that owns `list_key`. */
struct chunk_walk chunk_walk_start(struct record_key list_key, enum list_end from);

/* Steps away from that end. A chunk must be there; if not, it fails the transaction. */
bool chunk_walk_next(struct chunk_walk *walk, struct records *records, enum list_end from);

void chunk_init(struct chunk *chunk, struct record_key key);

/* Free the result. */
struct chunk *chunk_copy(const struct chunk *chunk);

/* The chunk must be there and be well-formed; if not, it fails the transaction. */
bool chunk_load(struct chunk *chunk, struct records *records, struct record_key key);

/* Writes the chunk if it has changed, or deletes it if it is empty. */
void chunk_save(struct chunk *chunk, struct records *records);

/* `item` must fit. */
void chunk_push(struct chunk *chunk, enum list_end end, struct slice item);

/* The chunk must not be empty. The item stays valid until the chunk is pushed to or saved. */
struct slice chunk_peek(const struct chunk *chunk, enum list_end end);
struct slice chunk_pop(struct chunk *chunk, enum list_end end);

static inline bool chunk_fits(const struct chunk *chunk, struct slice item)
{
    return chunk->size + item.size <= CHUNK_CAPACITY;
}
