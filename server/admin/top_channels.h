/* Finds the topics with most subscribers in one worker's registry. A large registry is searched a
 * slice per turn of the loop, and seldom, so the list may be some seconds old. */
#pragma once

#include "common/top_k.h"
#include "server/pubsub/pubsub.h"

/* After a search, a worker rests this many times as long as it took. */
#define TOP_CHANNELS_REST_FACTOR 100

/* Zeroed at first, but for `pubsub`. */
struct top_channels {
    struct pubsub *pubsub;
    struct top_k leaders; /* of blobs: a kind's byte, then a name */
    uint64_t rest_until_us;

    bool is_searching;
    struct top_k contenders;
    size_t table; /* counted through all kinds */
    size_t slot;
    uint64_t cost_us;
    struct task task;
};

void top_channels_fini(struct top_channels *channels);

/* Names those of the last search, and starts a search if one is due. */
void top_channels_list(struct top_channels *channels, struct batch_result *result);
