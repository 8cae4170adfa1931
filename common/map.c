#include "common/map.h"

#include "common/memory.h"

#define LEAST_SLOTS 4

static size_t slot_count(const struct map *map)
{
    return map->slots ? (size_t)map->mask + 1 : 0;
}

static void place(struct map *map, struct map_slot entry)
{
    uint32_t index = entry.tag;
    while (map->slots[index & map->mask].tag != 0)
        index++;
    map->slots[index & map->mask] = entry;
}

static void resize(struct map *map, size_t slots)
{
    struct map old = *map;
    map->slots = memory_new_zeroed(slots, sizeof(*map->slots));
    map->mask = (uint32_t)(slots - 1);
    for (struct map_slot *slot = map_walk(&old, NULL); slot; slot = map_walk(&old, slot))
        place(map, *slot);
    free(old.slots);
}

void map_fini(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

void map_add(struct map *map, uint64_t hash, union map_value value)
{
    if (map->count >= slot_count(map) / 4 * 3)
        resize(map, MAX(2 * slot_count(map), LEAST_SLOTS));
    place(map, (struct map_slot){map_tag(hash), value});
    map->count++;
}

void map_remove(struct map *map, struct map_slot *slot)
{
    /* Entries that were displaced past the hole move back into it, so there are no tombstones. */
    uint32_t hole = (uint32_t)(slot - map->slots);
    for (uint32_t i = (hole + 1) & map->mask; map->slots[i].tag != 0; i = (i + 1) & map->mask) {
        uint32_t displacement = (i - map->slots[i].tag) & map->mask;
        if (displacement >= ((i - hole) & map->mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].tag = 0;

    if (--map->count == 0)
        map_fini(map);
    else if (map->count < slot_count(map) / 8)
        resize(map, slot_count(map) / 2);
}

struct map_slot *map_walk(const struct map *map, const struct map_slot *after)
{
    for (size_t i = after ? (size_t)(after - map->slots) + 1 : 0; i < slot_count(map); i++)
        if (map->slots[i].tag != 0)
            return &map->slots[i];
    return NULL;
}

void map_remove_pointer(struct map *map, uint64_t hash, const void *pointer)
{
    struct map_slot *slot = map_first(map, hash);
    while (slot && slot->value.pointer != pointer)
        slot = map_next(map, slot);
    CHECK(slot);
    map_remove(map, slot);
}
