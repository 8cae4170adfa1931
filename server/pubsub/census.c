#include "server/pubsub/census.h"

/* A value holds the number of workers in its low bits, and the rest of the hash above them. */
#define WORKERS_MASK ((size_t)0xff)

void census_init(struct census *census)
{
    pthread_mutex_init(&census->lock, NULL);
    census->holders = (struct map){0};
}

void census_fini(struct census *census)
{
    pthread_mutex_destroy(&census->lock);
    map_fini(&census->holders);
}

static size_t fingerprint(uint64_t hash)
{
    return (size_t)(hash >> 16) & ~WORKERS_MASK;
}

static struct map_slot *find(const struct map *map, uint64_t hash)
{
    for (struct map_slot *slot = map_first(map, hash); slot; slot = map_next(map, slot))
        if ((slot->value.number & ~WORKERS_MASK) == fingerprint(hash))
            return slot;
    return NULL;
}

void census_add(struct census *census, uint64_t hash)
{
    pthread_mutex_lock(&census->lock);
    struct map_slot *slot = find(&census->holders, hash);
    if (slot)
        slot->value.number++;
    else
        map_add(&census->holders, hash, (union map_value){.number = fingerprint(hash) | 1});
    pthread_mutex_unlock(&census->lock);
}

void census_remove(struct census *census, uint64_t hash)
{
    pthread_mutex_lock(&census->lock);
    struct map_slot *slot = find(&census->holders, hash);
    CHECK(slot);
    if ((--slot->value.number & WORKERS_MASK) == 0)
        map_remove(&census->holders, slot);
    pthread_mutex_unlock(&census->lock);
}

size_t census_count(struct census *census)
{
    pthread_mutex_lock(&census->lock);
    size_t count = census->holders.count;
    pthread_mutex_unlock(&census->lock);
    return count;
}
