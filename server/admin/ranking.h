/* Finds the topics with most subscribers in one worker's registry. A large registry is searched a
 * slice per turn of the loop, and seldom, so the list may be some seconds old. */
#pragma once

#include "common/mailbox.h"
#include "common/top_k.h"
#include "server/pubsub/tally.h"

/* After a search, a worker rests this many times as long as it took. */
#define RANKING_REST_FACTOR 100

struct worker;

/* Zeroed at first, but for `worker`. */
struct ranking {
    struct worker *worker;
    struct top_k leaders; /* of blobs: a kind's byte, then a name */
    uint64_t rest_until_us;

    bool is_searching;
    struct top_k contenders;
    size_t table; /* counted through all kinds */
    size_t slot;
    uint64_t cost_us;
    struct task task;
};

void ranking_fini(struct ranking *ranking);

/* Runs FUNCTION_LIST_POPULAR, and starts a search if one is due. */
void ranking_list(struct ranking *ranking, struct tally *tally);
