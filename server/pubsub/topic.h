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

struct subscriber;

/* One subscription. */
struct seat {
    struct subscriber *subscriber;
    uint64_t since_us;
    uint32_t index; /* of the topic in the subscriber's list */
};

struct topic {
    union {
        struct seat only; /* while there is at most one */
        struct {
            struct seat *seats;
            struct map by_subscriber; /* to an index into `seats` */
        } crowd;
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
static inline struct seat *topic_seats(struct topic *topic)
{
    return topic->count > 1 ? topic->crowd.seats : &topic->only;
}

/* NULL if it has none. */
struct seat *topic_find_seat(struct topic *topic, const struct subscriber *subscriber);

void topic_add_seat(struct topic *topic, struct seat seat);

/* A topic with no seats left is released with free(). */
void topic_remove_seat(struct topic *topic, struct seat *seat);
