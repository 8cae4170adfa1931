/* What the stories about resuming share. */
#pragma once

#include "tests/sim/resume/subscribers.h"
#include "tests/sim/story.h"

/* Long enough for a subscriber to be safely past what it has read. */
#define PAST_OVERLAP_MS 2500

static inline void come_back(struct sim *sim, struct sim_subscriber *subscriber, enum node node,
                             unsigned topics)
{
    subscriber_connect(subscriber, node);
    subscriber_subscribe(subscriber, topics);
    sim_advance_ms(sim, 50);
}

/* Starts a cluster of `count` nodes and returns a subscriber on the first of them. */
static inline struct sim_subscriber *start_with_subscriber(struct sim *sim, unsigned count,
                                                           unsigned topics)
{
    subscribers_begin(sim);
    sim_start_cluster(sim, count);
    struct sim_subscriber *subscriber = subscriber_new(sim);
    come_back(sim, subscriber, NODE_A, topics);
    return subscriber;
}

/* Publishes, and lets time pass. */
static inline const struct publication *say(struct sim *sim, enum node node, enum sim_topic topic,
                                            uint64_t pause_ms)
{
    const struct publication *publication = subscribers_publish(sim, node, topic, 0);
    sim_advance_ms(sim, pause_ms);
    return publication;
}
