#include "server/pubsub/registry.h"

#include "common/memory.h"

/* So many are left alone however few topics there are. */
#define STALE_INTERESTS 4096

void registry_init(struct registry *registry, const struct hash_key *key, struct stats *stats,
                   struct registry_summary summary)
{
    *registry = (struct registry){
        .key = key, .stats = stats, .summary = summary, .patterns = glob_index_new(key)};
}

void registry_fini(struct registry *registry)
{
    CHECK(stats_get(registry->stats, STAT_SUBSCRIPTIONS) == 0);
    glob_index_free(registry->patterns);
}

struct topic *registry_find(struct registry *registry, enum topic_kind kind, struct slice name)
{
    return registry_find_hashed(registry, kind, name, hash_bytes(registry->key, name));
}

static void summarize_addition(struct registry *registry, enum topic_kind kind, uint64_t hash)
{
    topic_counts_add(&registry->summary.topic_counts[kind], hash);
    if (kind == TOPIC_PATTERN)
        interest_set_all(registry->summary.interest, true);
    else
        interest_add(registry->summary.interest, hash);
}

static void add_interests(struct interest *interest, const struct map *tables)
{
    for (const struct map *table = tables; table < tables + (1 << REGISTRY_TABLE_BITS); table++)
        for (struct map_slot *slot = map_walk(table, NULL); slot; slot = map_walk(table, slot))
            interest_add(interest, slot->tag);
}

/* Names share bits, so an interest forgets them only by being made anew. */
static void refresh_interest(struct registry *registry)
{
    struct interest *exact = NEW(struct interest);
    add_interests(exact, registry->tables[TOPIC_CHANNEL]);
    add_interests(exact, registry->tables[TOPIC_SHARD]);
    interest_narrow(registry->summary.interest, exact);
    registry->stale_interests = 0;
    free(exact);
}

static void summarize_removal(struct registry *registry, enum topic_kind kind, uint64_t hash)
{
    const size_t *counts = registry->counts;
    topic_counts_remove(&registry->summary.topic_counts[kind], hash);
    if (kind == TOPIC_PATTERN)
        interest_set_all(registry->summary.interest, counts[TOPIC_PATTERN] > 0);
    else if (++registry->stale_interests >
             STALE_INTERESTS + counts[TOPIC_CHANNEL] + counts[TOPIC_SHARD])
        refresh_interest(registry);
}

static struct topic *find_or_add(struct registry *registry, enum topic_kind kind, struct slice name)
{
    uint64_t hash = hash_bytes(registry->key, name);
    struct topic *topic = registry_find_hashed(registry, kind, name, hash);
    if (topic)
        return topic;

    topic = topic_new(name);
    map_add(registry_table(registry, kind, hash), hash, (union map_value){.pointer = topic});
    registry->counts[kind]++;
    if (kind == TOPIC_PATTERN)
        glob_index_add(registry->patterns, topic_name(topic), topic);
    if (registry->summary.interest)
        summarize_addition(registry, kind, hash);
    return topic;
}

static void remove_topic(struct registry *registry, enum topic_kind kind, struct topic *topic)
{
    uint64_t hash = hash_bytes(registry->key, topic_name(topic));
    struct map *table = registry_table(registry, kind, hash);
    map_remove(table, registry_find_slot(table, topic_name(topic), hash));
    registry->counts[kind]--;
    if (kind == TOPIC_PATTERN)
        glob_index_remove(registry->patterns, topic_name(topic), topic);
    if (registry->summary.interest)
        summarize_removal(registry, kind, hash);
    free(topic);
}

size_t registry_cost(enum topic_kind kind, struct slice name)
{
    /* An allocator rounds up by an eighth on average, and tables are half empty. */
    size_t cost = sizeof(struct topic) + name.size + name.size / 8 + 4 * sizeof(struct map_slot);
    return kind == TOPIC_PATTERN ? cost + glob_index_cost(name) : cost;
}

struct subscription *registry_subscribe(struct registry *registry, struct subscriber *subscriber,
                                        enum topic_kind kind, struct slice name, uint64_t now_us)
{
    struct topic *topic = find_or_add(registry, kind, name);
    if (topic_find(topic, subscriber->client))
        return NULL;
    if (subscriber_count(subscriber) == 0) {
        subscriber->since_us = now_us;
        stats_add(registry->stats, STAT_SUBSCRIBERS, 1);
    }
    stats_add(registry->stats, STAT_SUBSCRIPTIONS, 1);
    subscriber->memory += registry_cost(kind, name);

    struct topic_list *topics = &subscriber->topics[kind];
    topic_add(topic, (struct subscription){subscriber->client, now_us, topics->count, 0});
    topic_list_push(topics, topic);
    return topic_subscriptions(topic) + topic->count - 1;
}

static void leave(struct registry *registry, struct subscriber *subscriber, enum topic_kind kind,
                  struct topic *topic)
{
    struct subscription *subscription = topic_find(topic, subscriber->client);
    if (!subscription)
        return;
    struct topic_list *topics = &subscriber->topics[kind];
    struct topic *last = topic_list_last(topics);
    *topic_list_at(topics, subscription->index) = last;
    topic_find(last, subscriber->client)->index = subscription->index;
    topic_list_pop(topics);
    subscriber->memory -= registry_cost(kind, topic_name(topic));

    topic_remove(topic, subscription);
    if (topic->count == 0)
        remove_topic(registry, kind, topic);
    stats_subtract(registry->stats, STAT_SUBSCRIPTIONS, 1);
    stats_subtract(registry->stats, STAT_SUBSCRIBERS, subscriber_count(subscriber) == 0);
}

void registry_unsubscribe(struct registry *registry, struct subscriber *subscriber,
                          enum topic_kind kind, struct slice name)
{
    struct topic *topic = registry_find(registry, kind, name);
    if (topic)
        leave(registry, subscriber, kind, topic);
}

void registry_unsubscribe_all(struct registry *registry, struct subscriber *subscriber)
{
    for (enum topic_kind kind = 0; kind < TOPIC_KINDS; kind++) {
        struct topic_list *topics = &subscriber->topics[kind];
        while (topics->count > 0)
            leave(registry, subscriber, kind, topic_list_last(topics));
    }
}

void registry_visit(struct registry *registry, enum topic_kind kind,
                    bool (*visit)(void *context, struct slice name), void *context)
{
    for (size_t i = 0; i < COUNT_OF(registry->tables[kind]); i++) {
        const struct map *table = &registry->tables[kind][i];
        for (struct map_slot *slot = map_walk(table, NULL); slot; slot = map_walk(table, slot))
            if (!visit(context, topic_name(slot->value.pointer)))
                return;
    }
}

size_t registry_count_on_node(struct registry *registry, enum topic_kind kind)
{
    struct topic_counts *counts = registry->summary.topic_counts;
    return counts ? topic_counts_count(&counts[kind]) : registry->counts[kind];
}
