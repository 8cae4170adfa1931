#include "server/pubsub/topic.h"

#include "common/hash.h"
#include "common/memory.h"

struct topic *topic_new(struct slice name)
{
    struct topic *topic = memory_new(sizeof(*topic) + name.size);
    topic->count = 0;
    topic->name_size = (uint32_t)name.size;
    memcpy(topic->name, name.data, name.size);
    return topic;
}

static uint64_t hash_of(const struct subscriber *subscriber)
{
    return hash_number((uintptr_t)subscriber);
}

static struct map_slot *find_slot(const struct topic *topic, const struct subscriber *subscriber)
{
    const struct map *map = &topic->crowd.by_subscriber;
    for (struct map_slot *slot = map_first(map, hash_of(subscriber)); slot;
         slot = map_next(map, slot))
        if (topic->crowd.seats[slot->value.number].subscriber == subscriber)
            return slot;
    return NULL;
}

struct seat *topic_find_seat(struct topic *topic, const struct subscriber *subscriber)
{
    if (topic->count <= 1)
        return topic->count == 1 && topic->only.subscriber == subscriber ? &topic->only : NULL;
    struct map_slot *slot = find_slot(topic, subscriber);
    return slot ? &topic->crowd.seats[slot->value.number] : NULL;
}

/* The seats have as much room as their map has slots, so they grow and shrink along with it. */
static void fit_seats(struct topic *topic, uint32_t old_mask)
{
    uint32_t mask = topic->crowd.by_subscriber.mask;
    if (mask != old_mask)
        topic->crowd.seats = memory_resize(topic->crowd.seats, mask + 1, sizeof(struct seat));
}

static void add_to_crowd(struct topic *topic, struct seat seat)
{
    struct map *map = &topic->crowd.by_subscriber;
    uint32_t old_mask = map->mask;
    size_t index = map->count;
    map_add(map, hash_of(seat.subscriber), (union map_value){.number = index});
    fit_seats(topic, old_mask);
    topic->crowd.seats[index] = seat;
}

void topic_add_seat(struct topic *topic, struct seat seat)
{
    if (topic->count == 1) {
        struct seat first = topic->only;
        memset(&topic->crowd, 0, sizeof(topic->crowd));
        add_to_crowd(topic, first);
    }
    if (topic->count++ == 0)
        topic->only = seat;
    else
        add_to_crowd(topic, seat);
}

void topic_remove_seat(struct topic *topic, struct seat *seat)
{
    if (--topic->count == 0)
        return;
    struct map *map = &topic->crowd.by_subscriber;
    struct seat *seats = topic->crowd.seats;
    struct seat *last = &seats[topic->count];
    uint32_t old_mask = map->mask;
    map_remove(map, find_slot(topic, seat->subscriber));
    if (seat != last) {
        find_slot(topic, last->subscriber)->value.number = (size_t)(seat - seats);
        *seat = *last;
    }

    if (topic->count > 1) {
        fit_seats(topic, old_mask);
        return;
    }
    map_fini(map);
    topic->only = seats[0];
    free(seats);
}
