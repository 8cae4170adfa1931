/* Gathers what one worker's clients ask in a turn of the loop into calls, and replies to them, in
 * order, as the calls complete. */
#pragma once

#include "common/ring.h"
#include "server/pubsub/call.h"
#include "server/pubsub/record.h"
#include "server/resp/reply.h"

/* Small enough to still be in the cache when it is delivered. */
#define BATCHER_FULL_SIZE (64 * KIB)

struct client;

/* The part of a call that one command asked for. */
struct call_result {
    struct client *client;
    struct slice records; /* from its first record on */
    const struct tally *tally;
    size_t first;
    size_t count;
};

typedef void call_reply(struct reply reply, const struct call_result *result);

/* A call that no client asked for. It takes no room, and no reply waits behind it. */
struct errand {
    struct call *call; /* the owner's to free once it is done; its tally is then the cluster's */
    struct task task;
    void (*on_done)(struct task *task);
};

struct batcher {
    struct worker *worker;

    /* The call being gathered, if any. */
    struct call *open;
    struct buffer records;
    size_t last_size;
    size_t run_size;     /* how much of it has been run on this worker already */
    size_t claimed_size; /* how much of it clients have claimed */
    size_t claimed_count;
    size_t extra_weight;
    size_t publishes;
    uint64_t opened_us;
    bool needs_bus;

    struct ring flights; /* calls under way */
    size_t replied;      /* how many of those have been replied to */
    struct ring claims;
    size_t weight;
    struct list parked; /* clients that wait for room */
    struct errand *errand;
};

void batcher_init(struct batcher *batcher, struct worker *worker);

/* It must be idle. */
void batcher_fini(struct batcher *batcher);

bool batcher_is_idle(const struct batcher *batcher);

/* Returns true if a command may add records now. If not, the client is resumed when it may. */
bool batcher_admit(struct batcher *batcher, struct client *client);

/* Copies the record into the open call. */
void batcher_add(struct batcher *batcher, const struct record *record);

/* Has `reply` called for the records added since the last command's. Consecutive publishes that
 * pass batcher_reply_counts share one call of it. */
void batcher_await(struct batcher *batcher, struct client *client, call_reply *reply);

/* Replies with each record's count. */
call_reply batcher_reply_counts;

/* Replies with an error and returns false if the result's names did not all fit. */
bool batcher_check_listing(struct reply reply, const struct call_result *result);

/* Takes over the memory of `count` records, and runs them on every member. One errand at a time,
 * and none once the worker drains. */
void batcher_start_errand(struct batcher *batcher, struct errand *errand, struct buffer *records,
                          size_t count);

/* Runs the open call's records on this worker now, so that what follows in a transaction comes
 * after them. */
void batcher_catch_up(struct batcher *batcher);

/* A listing ends its call, since the listings of one call fail together. */
static inline bool batcher_is_full(const struct batcher *batcher)
{
    return batcher->records.size >= BATCHER_FULL_SIZE || batcher->extra_weight > 0;
}

/* Starts the open call if it is full. Call it only between commands. */
void batcher_start_if_full(struct batcher *batcher);

/* Starts the open call, and replies for those that have completed. Likewise. */
void batcher_flush(struct batcher *batcher);
