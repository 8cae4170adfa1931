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

static uint64_t hash_of(const struct client *client)
{
    return hash_number((uintptr_t)client);
}

static struct map_slot *find_slot(const struct topic *topic, const struct client *client)
{
    const struct map *map = &topic->many.by_client;
    for (struct map_slot *slot = map_first(map, hash_of(client)); slot; slot = map_next(map, slot))
        if (topic->many.subscriptions[slot->value.number].client == client)
            return slot;
    return NULL;
}

struct subscription *topic_find(struct topic *topic, const struct client *client)
{
    if (topic->count <= 1)
        return topic->count == 1 && topic->only.client == client ? &topic->only : NULL;
    struct map_slot *slot = find_slot(topic, client);
    return slot ? &topic->many.subscriptions[slot->value.number] : NULL;
}

/* The subscriptions have as much room as their map has slots, so they grow and shrink along with
 * it. */
static void fit_subscriptions(struct topic *topic, uint32_t old_mask)
{
    uint32_t mask = topic->many.by_client.mask;
    if (mask != old_mask)
        topic->many.subscriptions =
            memory_resize(topic->many.subscriptions, mask + 1, sizeof(struct subscription));
}

static void add_to_many(struct topic *topic, struct subscription subscription)
{
    struct map *map = &topic->many.by_client;
    uint32_t old_mask = map->mask;
    size_t index = map->count;
    map_add(map, hash_of(subscription.client), (union map_value){.number = index});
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
    struct map *map = &topic->many.by_client;
    struct subscription *subscriptions = topic->many.subscriptions;
    struct subscription *last = &subscriptions[topic->count];
    uint32_t old_mask = map->mask;
    map_remove(map, find_slot(topic, subscription->client));
    if (subscription != last) {
        find_slot(topic, last->client)->value.number = (size_t)(subscription - subscriptions);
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
