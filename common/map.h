/* A hash table that stores only hashes and small values. Keys live with the caller, who walks the
 * values filed under a hash and picks the right one:
 *
 *     for (struct map_slot *slot = map_first(map, hash); slot; slot = map_next(map, slot))
 *         if (slice_equal(name_of(slot->value.pointer), name))
 *             return slot->value.pointer;
 *
 * A zeroed map is empty and holds no memory. Adding or removing invalidates every slot pointer. */
#pragma once

#include "common/base.h"

union map_value {
    void *pointer;
    size_t number;
};

/* Packed, because at 16 bytes the slots would be a third of a subscription's memory. */
struct __attribute__((packed, aligned(4))) map_slot {
    uint32_t tag; /* zero when free */
    union map_value value;
};

struct map {
    struct map_slot *slots;
    uint32_t mask; /* the number of slots less one */
    uint32_t count;
};

/* Frees the memory and leaves the map empty and usable. */
void map_fini(struct map *map);

/* Only the low 31 bits of a hash are used. */
void map_add(struct map *map, uint64_t hash, union map_value value);

void map_remove(struct map *map, struct map_slot *slot);

/* It must have been added under `hash`. */
void map_remove_pointer(struct map *map, uint64_t hash, const void *pointer);

/* Every used slot in no particular order: pass NULL for the first; NULL comes after the last. */
struct map_slot *map_walk(const struct map *map, const struct map_slot *after);

static inline uint32_t map_tag(uint64_t hash)
{
    return (uint32_t)hash | UINT32_C(1) << 31;
}

static inline struct map_slot *map_probe(const struct map *map, uint32_t tag, uint32_t index)
{
    for (;; index++) {
        struct map_slot *slot = &map->slots[index & map->mask];
        if (slot->tag == tag)
            return slot;
        if (slot->tag == 0)
            return NULL;
    }
}

static inline struct map_slot *map_first(const struct map *map, uint64_t hash)
{
    return map->slots ? map_probe(map, map_tag(hash), map_tag(hash)) : NULL;
}

static inline struct map_slot *map_next(const struct map *map, const struct map_slot *slot)
{
    return map_probe(map, slot->tag, (uint32_t)(slot - map->slots) + 1);
}

/* Starts loading the memory that map_first() will read. */
static inline void map_prefetch(const struct map *map, uint64_t hash)
{
    if (map->slots)
        __builtin_prefetch(&map->slots[hash & map->mask]);
}
