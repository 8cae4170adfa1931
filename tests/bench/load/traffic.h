/* Who gets what, and what it looks like. Channels and subscribers are dealt into groups, as many as
 * there are of whichever is fewer, and a subscriber has all channels of its group. Every publisher
 * goes round all channels, and numbers its messages to each group. */
#pragma once

#include "tests/bench/load/meter.h"
#include "tests/bench/load/stamp.h"

#define TRAFFIC_CHANNEL_FORM "bus.#"

/* Offsets in a frame. */
struct layout {
    size_t size;
    size_t channel; /* its digits */
    size_t stamp;
};

struct route {
    uint64_t channel; /* its digits */
    size_t group;
};

struct traffic {
    struct loop *loop;
    struct meter *meter;
    size_t groups;
    size_t copies;         /* of a message, to each subscriber in its group */
    struct route *routes;  /* one per channel, in the order of publishing */
    uint64_t *group_sent;  /* messages so far */
    uint64_t time_from_ns; /* deliveries of earlier messages are not timed */

    struct request pipeline; /* yet to be stamped */
    struct layout published; /* of its first message; the others follow */

    struct layout delivered;
    uint64_t delivered_head; /* the first and last eight bytes of every delivery */
    uint64_t delivered_tail;
};

void traffic_init(struct traffic *traffic, struct loop *loop, struct meter *meter);
void traffic_fini(struct traffic *traffic);

static inline uint64_t traffic_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof(word));
    return word;
}
