/* One worker's subscriptions, by topic and by subscriber. Channels, patterns and shard channels are
 * three namespaces of the same thing; patterns are also indexed by what they match. */
#pragma once

#include "common/glob_index.h"
#include "common/hash.h"
#include "server/calls/interest.h"
#include "server/pubsub/topic_counts.h"
#include "server/pubsub/topic_list.h"
#include "server/stats/stats.h"

/* Each table grows on its own, which keeps the pause for it short. */
#define REGISTRY_TABLE_BITS 6

/* Zeroed at first but for `client`, and holds no memory while it has no subscription. */
struct subscriber {
    struct client *client; /* opaque here: what its subscriptions lead to */
    struct topic_list topics[TOPIC_KINDS];
    uint64_t since_us; /* when it last went from no subscription to one */
    size_t memory;     /* the registry_cost() of its subscriptions */
};

/* What a registry keeps up to date for the node's other workers. Zeroed if there are none. */
struct registry_summary {
    struct topic_counts *topic_counts; /* TOPIC_KINDS of them */
    struct interest *interest;
};

struct registry {
    const struct hash_key *key;
    struct stats *stats;
    struct registry_summary summary;
    size_t stale_interests; /* at most: the topics removed since the interest was last exact */
    struct glob_index *patterns;
    size_t counts[TOPIC_KINDS];
    struct map tables[TOPIC_KINDS][1 << REGISTRY_TABLE_BITS];
};

void registry_init(struct registry *registry, const struct hash_key *key, struct stats *stats,
                   struct registry_summary summary);

/* Every subscriber must have left. */
void registry_fini(struct registry *registry);

/* About the memory that a subscription takes, if nobody else has its topic. */
size_t registry_cost(enum topic_kind kind, struct slice name);

/* Both do nothing if it is so already. The first then returns NULL, and otherwise the subscription,
 * which is valid until the next change. */
struct subscription *registry_subscribe(struct registry *registry, struct subscriber *subscriber,
                                        enum topic_kind kind, struct slice name, uint64_t now_us);
void registry_unsubscribe(struct registry *registry, struct subscriber *subscriber,
                          enum topic_kind kind, struct slice name);

void registry_unsubscribe_all(struct registry *registry, struct subscriber *subscriber);

static inline size_t subscriber_count(const struct subscriber *subscriber)
{
    return (size_t)subscriber->topics[TOPIC_CHANNEL].count +
           subscriber->topics[TOPIC_PATTERN].count + subscriber->topics[TOPIC_SHARD].count;
}

/* NULL if nobody is subscribed. */
struct topic *registry_find(struct registry *registry, enum topic_kind kind, struct slice name);

/* Calls `visit` for each topic of a kind, until it returns false. */
void registry_visit(struct registry *registry, enum topic_kind kind,
                    bool (*visit)(void *context, struct slice name), void *context);

/* The number of distinct topics on the whole node. */
size_t registry_count_on_node(struct registry *registry, enum topic_kind kind);

static inline struct map *registry_table(struct registry *registry, enum topic_kind kind,
                                         uint64_t hash)
{
    return &registry->tables[kind][hash >> (64 - REGISTRY_TABLE_BITS)];
}

static inline struct map_slot *registry_find_slot(struct map *table, struct slice name,
                                                  uint64_t hash)
{
    for (struct map_slot *slot = map_first(table, hash); slot; slot = map_next(table, slot))
        if (slice_equal(topic_name(slot->value.pointer), name))
            return slot;
    return NULL;
}

/* registry_find() in steps, for looking up many at once: hash each, which starts loading its slot,
 * then start loading each topic, then find each. */
static inline uint64_t registry_hash(struct registry *registry, enum topic_kind kind,
                                     struct slice name)
{
    uint64_t hash = hash_bytes(registry->key, name);
    map_prefetch(registry_table(registry, kind, hash), hash);
    return hash;
}

static inline void registry_prefetch(struct registry *registry, enum topic_kind kind, uint64_t hash)
{
    struct map_slot *slot = map_first(registry_table(registry, kind, hash), hash);
    if (slot) {
        struct topic *topic = slot->value.pointer;
        __builtin_prefetch(topic);
        __builtin_prefetch(topic->name + 8);
    }
}

static inline struct topic *registry_find_hashed(struct registry *registry, enum topic_kind kind,
                                                 struct slice name, uint64_t hash)
{
    struct map_slot *slot = registry_find_slot(registry_table(registry, kind, hash), name, hash);
    return slot ? slot->value.pointer : NULL;
}
