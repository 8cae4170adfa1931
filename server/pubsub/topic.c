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
    const struct map *map = &topic->many.by_subscriber;
    for (struct map_slot *slot = map_first(map, hash_of(subscriber)); slot;
         slot = map_next(map, slot))
        if (topic->many.subscriptions[slot->value.number].subscriber == subscriber)
            return slot;
    return NULL;
}

struct subscription *topic_find(struct topic *topic, const struct subscriber *subscriber)
{
    if (topic->count <= 1)
        return topic->count == 1 && topic->only.subscriber == subscriber ? &topic->only : NULL;
    struct map_slot *slot = find_slot(topic, subscriber);
    return slot ? &topic->many.subscriptions[slot->value.number] : NULL;
}

/* The subscriptions have as much room as their map has slots, so they grow and shrink along with
 * it. */
static void fit_subscriptions(struct topic *topic, uint32_t old_mask)
{
    uint32_t mask = topic->many.by_subscriber.mask;
    if (mask != old_mask)
        topic->many.subscriptions =
            memory_resize(topic->many.subscriptions, mask + 1, sizeof(struct subscription));
}

static void add_to_many(struct topic *topic, struct subscription subscription)
{
    struct map *map = &topic->many.by_subscriber;
    uint32_t old_mask = map->mask;
    size_t index = map->count;
    map_add(map, hash_of(subscription.subscriber), (union map_value){.number = index});
    fit_subscriptions(topic, old_mask);
    topic->many.subscriptions[index] = subscription;
}

void topic_add(struct topic *topic, struct subscription subscription)
{
    if (topic->count == 1) {
        struct subscription first = topic->only;
        memset(&topic->many, 0, sizeof(topic->many));
        add_to_many(topic, first);
    }
    if (topic->count++ == 0)
        topic->only = subscription;
    else
        add_to_many(topic, subscription);
}

void topic_remove(struct topic *topic, struct subscription *subscription)
{
    if (--topic->count == 0)
        return;
    struct map *map = &topic->many.by_subscriber;
    struct subscription *subscriptions = topic->many.subscriptions;
    struct subscription *last = &subscriptions[topic->count];
    uint32_t old_mask = map->mask;
    map_remove(map, find_slot(topic, subscription->subscriber));
    if (subscription != last) {
        find_slot(topic, last->subscriber)->value.number = (size_t)(subscription - subscriptions);
        *subscription = *last;
    }

    if (topic->count > 1) {
        fit_subscriptions(topic, old_mask);
        return;
    }
    map_fini(map);
    topic->only = subscriptions[0];
    free(subscriptions);
}
