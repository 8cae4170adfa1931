/* Resumable subscribers, on nodes that run the real server/pubsub/resume/ code on several workers.
 * A checker asserts what resuming promises; see deliveries.h and outcomes.h.
 *
 * Such nodes take the place of the model application, so sim_subscribe() and sim_publish() are not
 * for them. Everything that these functions return belongs to the sim. */
#pragma once

#include "server/stats/stats.h"
#include "tests/sim/sim.h"

#define MAX_SUBSCRIBERS 4
#define MAX_WORKERS 3

/* A set of topics has a bit for each. */
enum sim_topic {
    CHANNEL_A1,
    CHANNEL_A2,
    CHANNEL_B1,
    SHARD_A1,
    SHARD_B2,
    PATTERN_A, /* the first that cannot be published to */
    PATTERN_1,
    SIM_TOPICS,
};

#define ONLY(topic) (1U << (topic))

struct resume_settings {
    uint64_t window_us;
    uint64_t overlap_us;
    size_t max_size;
    unsigned workers; /* zero for a random number on each node */
};

struct publication;
struct sim_subscriber;

/* For a sim in which no node has started. The settings are at first the defaults, and may be
 * changed until one does. */
struct resume_settings *subscribers_begin(struct sim *sim);
void subscribers_free(struct sim *sim);

/* With `size` bytes of padding. */
const struct publication *subscribers_publish(struct sim *sim, enum node node, enum sim_topic topic,
                                              size_t size);

/* Adds some that connect, subscribe, stall, leave and come back by themselves. */
void subscribers_add_random(struct sim *sim);
/* One of those does something, or has something happen to its connection. */
void subscribers_act(struct sim *sim);
/* The node on which one is being resumed, or MAX_NODES. */
enum node subscribers_find_resuming(const struct sim *sim);

/* In a cluster that has settled, runs until each that is connected, or comes back by itself, has
 * all that it is owed, which must happen in time. */
void subscribers_settle(struct sim *sim);
/* Has them all vanish. Once the window has passed, no node may hold anything for them. */
void subscribers_check_memory(struct sim *sim);

/* Of all the processes that there have been. */
uint64_t subscribers_total(const struct sim *sim, enum stat_id stat);

/* One that does only what it is told to. */
struct sim_subscriber *subscriber_new(struct sim *sim);
void subscriber_connect(struct sim_subscriber *subscriber, enum node node);
bool subscriber_is_connected(const struct sim_subscriber *subscriber);

/* A command for each kind of topic. */
void subscriber_subscribe(struct sim_subscriber *subscriber, unsigned topics);
/* For when every command has had its reply. */
void subscriber_unsubscribe(struct sim_subscriber *subscriber, unsigned topics);
void subscriber_quit(struct sim_subscriber *subscriber);

void subscriber_stall(struct sim_subscriber *subscriber, uint64_t duration_us);
/* Each ends its connection: with a reset, or so that the node notices only after a while. */
void subscriber_reset(struct sim_subscriber *subscriber);
void subscriber_vanish(struct sim_subscriber *subscriber, uint64_t unnoticed_us);

/* How often it has read the message, on any topic and connection. */
size_t subscriber_count(const struct sim_subscriber *subscriber,
                        const struct publication *publication);
