/* A first-in, first-out queue of equal-sized items that can also be read by index. It grows and
 * shrinks with its contents, so a push or a pop invalidates pointers to items. */
#pragma once

#include <stddef.h>

struct ring {
    char *items;
    size_t item_size;
    size_t capacity; /* zero or a power of two */
    size_t first;
    size_t count;
};

#define RING_OF(type) ((struct ring){.item_size = sizeof(type)})

/* Frees the memory and leaves the ring empty and usable. */
void ring_fini(struct ring *ring);

/* Adds an item at the back, for the caller to fill. */
void *ring_push(struct ring *ring);

/* Drops the front item, which must exist. */
void ring_pop(struct ring *ring);

/* Drops the items beyond the first `count`. */
static inline void ring_truncate(struct ring *ring, size_t count)
{
    if (count < ring->count)
        ring->count = count;
}

/* The item `index` places from the front, or NULL. */
static inline void *ring_at(const struct ring *ring, size_t index)
{
    if (index >= ring->count)
        return NULL;
    return ring->items + ((ring->first + index) & (ring->capacity - 1)) * ring->item_size;
}
