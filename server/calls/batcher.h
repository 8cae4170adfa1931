/* Gathers the calls that one worker's clients make in a turn of the loop into batches, and
 * completes their replies, in order, as the batches come back. */
#pragma once

#include "common/ring.h"
#include "server/calls/batch.h"
#include "server/client/client.h"

/* Small enough to still be in the cache when it is delivered. */
#define BATCHER_FULL_SIZE (64 * KIB)

/* The part of a batch that one command asked for. */
struct call_result {
    struct client *client;
    struct slice records; /* from its first record on */
    const struct batch_result *result;
    size_t first;
    size_t count;
};

typedef void call_reply(struct reply reply, const struct call_result *call);

/* Waits for a batch, in the place of a client. It may add records, but not flush. */
struct batch_watcher {
    void (*on_settled)(struct batch_watcher *watcher);
};

/* The batch being gathered. */
struct open_batch {
    struct batch *batch; /* NULL if there is none */
    struct buffer records;
    struct batch_watcher *watcher; /* may be NULL */
    unsigned flags;                /* that any of its functions has */
    bool needs_bus;
    bool awaits_members; /* some reply does */
    bool is_last_timed;
    size_t timed_count;
    uint64_t opened_us;
    size_t run_size;     /* how much of it has been run on this worker already */
    size_t awaited_size; /* how much of it clients await */
    size_t awaited_count;
};

struct batcher {
    struct batch_runner *runner;
    struct stats *stats;
    bool counts_await_members; /* false with publish-ack local */

    struct open_batch open;
    size_t last_size;
    struct ring in_flight; /* batches */
    size_t replied;        /* how many of those have been replied to */
    struct ring awaited;   /* the replies that wait for them */
    size_t weight;
    size_t listings;
    struct list paused; /* clients that wait for room */
    struct list paused_listings;
};

void batcher_init(struct batcher *batcher, struct batch_runner *runner, struct stats *stats,
                  bool counts_await_members);

/* It must be idle. */
void batcher_fini(struct batcher *batcher);

bool batcher_is_idle(const struct batcher *batcher);

/* Returns true if a command may add records now. If not, the client is resumed when it may. */
bool batcher_admit(struct batcher *batcher, struct client *client, bool may_list);

/* Copies the record into the open batch. */
void batcher_add(struct batcher *batcher, const struct record *record);

/* Likewise, for a record of the same function as the last one in the open batch. */
static inline void batcher_add_repeat(struct batcher *batcher, const struct record *record)
{
    record_append(&batcher->open.records, record);
    batcher->open.batch->record_count++;
    batcher->open.timed_count += batcher->open.is_last_timed;
}

/* Defers the running command's reply, and has `reply` write it from the results of the records
 * added since the last command's. Consecutive commands that pass batcher_reply_counts share one
 * call of it.
 */
void batcher_await(struct batcher *batcher, struct client *client, call_reply *reply);

/* In its place, for records that nobody waits for. */
void batcher_pass_over(struct batcher *batcher);

/* Likewise, but `watcher` is told once the open batch has settled. A batch has at most one. */
void batcher_watch(struct batcher *batcher, struct batch_watcher *watcher);

/* Replies with each record's count. */
call_reply batcher_reply_counts;

/* With its one count, which is that of all members whatever publish-ack is. */
call_reply batcher_reply_total;

/* Replies with an error and returns false if names are missing from the result. */
bool batcher_check_listing(struct reply reply, const struct call_result *call);

/* Runs the open batch's records on this worker now, so that what follows in a transaction comes
 * after them. */
void batcher_catch_up(struct batcher *batcher);

/* A listing ends its batch, since the listings of one batch fail together. */
static inline bool batcher_is_full(const struct batcher *batcher)
{
    return batcher->open.records.size >= BATCHER_FULL_SIZE || batcher->open.flags & FUNCTION_LISTS;
}

/* Starts the open batch, if there is one. Call it only between commands. */
void batcher_flush(struct batcher *batcher);
