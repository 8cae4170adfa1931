/* Estimates how much one worker's clients publish, by channel and by client.
 *
 * Each message has a weight: its size and a constant. Samples are taken at random gaps along the
 * sum of the weights, and each stands for the gap before it. The gaps grow with the traffic, so
 * light traffic is counted exactly, and heavy traffic costs a subtraction for most messages. */
#pragma once

#include "server/client/client.h"
#include "server/pubsub/heavy_hitters.h"
#include "server/pubsub/registry.h"

/* Rates are averages over the present window and the one before. */
#define TRAFFIC_WINDOW_US (3 * SECOND_US)

/* So that a flood of small messages is sampled beside one of large ones. */
#define TRAFFIC_MESSAGE_WEIGHT 256

struct traffic {
    int64_t until_sample; /* what is left of `gap` */
    uint64_t window_end_us;
    uint64_t gap;
    uint64_t max_gap;
    uint64_t weight; /* of this window, up to the last sample */
    uint64_t previous_weight;
    uint64_t random;
    const struct hash_key *key;
    struct heavy_hitters channels;   /* labelled with a kind's byte, then a name */
    struct heavy_hitters publishers; /* labelled by client_label_encode() */
};

void traffic_init(struct traffic *traffic, const struct hash_key *key);
void traffic_fini(struct traffic *traffic);

/* For traffic_advance(). */
void traffic_rotate(struct traffic *traffic, uint64_t now_us);

/* Call it before counting a command's messages, and before reading rates. */
static inline void traffic_advance(struct traffic *traffic, uint64_t now_us)
{
    if (now_us >= traffic->window_end_us)
        traffic_rotate(traffic, now_us);
}

/* Counts a message whose payload has `size` bytes. If it returns true, give that message to
 * traffic_sample(). */
static inline bool traffic_count(struct traffic *traffic, size_t size)
{
    traffic->until_sample -= (int64_t)(size + TRAFFIC_MESSAGE_WEIGHT);
    return traffic->until_sample < 0;
}

/* `client` is NULL if it is not known. */
void traffic_sample(struct traffic *traffic, const struct client *client, enum topic_kind kind,
                    struct slice channel, size_t size);

/* A second's worth of an entry in either table. */
struct volume traffic_rate(const struct traffic *traffic, const struct heavy_hitter *entry,
                           uint64_t now_us);
