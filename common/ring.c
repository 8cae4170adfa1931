#include "common/ring.h"

#include <string.h>

#include "common/base.h"
#include "common/memory.h"

#define LEAST_CAPACITY 16

static void resize(struct ring *ring, size_t capacity)
{
    char *items = memory_resize(NULL, capacity, ring->item_size);
    if (ring->count > 0) {
        size_t before_wrap = MIN(ring->count, ring->capacity - ring->first) * ring->item_size;
        memcpy(items, ring->items + ring->first * ring->item_size, before_wrap);
        memcpy(items + before_wrap, ring->items, ring->count * ring->item_size - before_wrap);
    }
    free(ring->items);
    ring->items = items;
    ring->capacity = capacity;
    ring->first = 0;
}

void ring_fini(struct ring *ring)
{
    free(ring->items);
    *ring = (struct ring){.item_size = ring->item_size};
}

void *ring_push(struct ring *ring)
{
    if (ring->count == ring->capacity)
        resize(ring, MAX(2 * ring->capacity, LEAST_CAPACITY));
    return ring_at(ring, ring->count++);
}

void ring_pop(struct ring *ring)
{
    CHECK(ring->count > 0);
    ring->first = (ring->first + 1) & (ring->capacity - 1);
    ring->count--;
    if (ring->capacity > LEAST_CAPACITY && ring->count < ring->capacity / 8)
        resize(ring, ring->capacity / 2);
}
