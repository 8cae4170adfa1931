#include "server/pubsub/topic_counts.h"

/* A value holds the number of workers in its low bits, and the rest of the hash above them. */
#define WORKERS_MASK ((size_t)0xff)

void topic_counts_init(struct topic_counts *topic_counts)
{
    pthread_mutex_init(&topic_counts->lock, NULL);
    topic_counts->holders = (struct map){0};
}

void topic_counts_fini(struct topic_counts *topic_counts)
{
    pthread_mutex_destroy(&topic_counts->lock);
    map_fini(&topic_counts->holders);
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

void topic_counts_add(struct topic_counts *topic_counts, uint64_t hash)
{
    pthread_mutex_lock(&topic_counts->lock);
    struct map_slot *slot = find(&topic_counts->holders, hash);
    if (slot)
        slot->value.number++;
    else
        map_add(&topic_counts->holders, hash, (union map_value){.number = fingerprint(hash) | 1});
    pthread_mutex_unlock(&topic_counts->lock);
}

void topic_counts_remove(struct topic_counts *topic_counts, uint64_t hash)
{
    pthread_mutex_lock(&topic_counts->lock);
    struct map_slot *slot = find(&topic_counts->holders, hash);
    CHECK(slot);
    if ((--slot->value.number & WORKERS_MASK) == 0)
        map_remove(&topic_counts->holders, slot);
    pthread_mutex_unlock(&topic_counts->lock);
}

size_t topic_counts_count(struct topic_counts *topic_counts)
{
    pthread_mutex_lock(&topic_counts->lock);
    size_t count = topic_counts->holders.count;
    pthread_mutex_unlock(&topic_counts->lock);
    return count;
}
