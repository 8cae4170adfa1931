/* A channel, pattern or shard channel, and who is subscribed to it. Most topics have one
 * subscriber, and then the topic and its name are a single small allocation. */
#pragma once

#include "common/map.h"
#include "common/slice.h"

#define TOPIC_MAX_NAME_SIZE (4 * KIB)

enum topic_kind {
    TOPIC_CHANNEL,
    TOPIC_PATTERN,
    TOPIC_SHARD,
    TOPIC_KINDS,
};

struct client;

/* One subscription. */
struct subscription {
    struct client *client;
    uint64_t since_us;
    uint32_t index;  /* of the topic in the subscriber's list */
    uint32_t number; /* for a resumable client; see resume_subscribe() */
};

struct topic {
    union {
        struct subscription only; /* while there is at most one */
        struct {
            struct subscription *subscriptions;
            struct map by_client; /* to an index into `subscriptions` */
        } many;
    };
    uint32_t count;
    uint32_t name_size;
    char name[];
};

struct topic *topic_new(struct slice name);

static inline struct slice topic_name(const struct topic *topic)
{
    return (struct slice){topic->name, topic->name_size};
}

/* `count` of them, in no particular order. Adding or removing one moves the others. */
static inline struct subscription *topic_subscriptions(struct topic *topic)
{
    return topic->count > 1 ? topic->many.subscriptions : &topic->only;
}

/* NULL if it has none. */
struct subscription *topic_find(struct topic *topic, const struct client *client);

/* It becomes the last. */
void topic_add(struct topic *topic, struct subscription subscription);

/* A topic with no subscriptions left is released with free(). */
void topic_remove(struct topic *topic, struct subscription *subscription);
