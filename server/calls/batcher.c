#include "server/calls/batcher.h"

#include "common/clock.h"
#include "server/client/replies.h"

/* These bound what a worker has in flight. A batch weighs its bytes and a little more. One with a
 * listing is slow, and the others queue behind it. */
#define MAX_WEIGHT (4 * MIB)
#define BATCH_WEIGHT KIB
#define MAX_LISTINGS 2

struct batch_in_flight {
    struct batch *batch;
    struct batch_watcher *watcher;
    size_t weight;
    size_t timed_count;
    uint64_t opened_us;
    bool awaits_members;
    bool has_listing;
};

/* A client's part of a batch. */
struct awaited_reply {
    struct batch *batch;
    struct pending_reply *pending;
    call_reply *reply;
    size_t offset; /* of its first record */
    size_t first;
    size_t count;
};

void batcher_init(struct batcher *batcher, struct batch_runner *runner, struct stats *stats,
                  bool counts_await_members)
{
    *batcher = (struct batcher){
        .runner = runner,
        .stats = stats,
        .counts_await_members = counts_await_members,
        .in_flight = RING_OF(struct batch_in_flight),
        .awaited = RING_OF(struct awaited_reply),
    };
    list_init(&batcher->paused);
    list_init(&batcher->paused_listings);
}

void batcher_fini(struct batcher *batcher)
{
    CHECK(batcher_is_idle(batcher));
    ring_fini(&batcher->in_flight);
    ring_fini(&batcher->awaited);
}

bool batcher_is_idle(const struct batcher *batcher)
{
    return batcher->in_flight.count == 0 && !batcher->open.batch;
}

static bool has_room(const struct batcher *batcher)
{
    return batcher->weight < MAX_WEIGHT;
}

bool batcher_admit(struct batcher *batcher, struct client *client, bool may_list)
{
    if (may_list && batcher->listings >= MAX_LISTINGS)
        return client_pause(client, &batcher->paused_listings);
    return has_room(batcher) || client_pause(client, &batcher->paused);
}

static bool awaits_members(const struct batcher *batcher, call_reply *reply)
{
    return reply != batcher_reply_counts || batcher->counts_await_members;
}

static void complete_reply(const struct batcher *batcher, const struct awaited_reply *awaited)
{
    struct batch *batch = awaited->batch;
    if (awaits_members(batcher, awaited->reply))
        batch_result_add_counts(&batch->result, &batch->bus.result, awaited->first, awaited->count);
    struct call_result call = {awaited->pending->client, batch->records, &batch->result,
                               awaited->first, awaited->count};
    slice_take(&call.records, awaited->offset);
    awaited->reply(replies_begin(awaited->pending), &call);
    replies_complete(awaited->pending);
}

static void complete_replies(struct batcher *batcher)
{
    const struct batch_in_flight *next;
    for (; (next = ring_at(&batcher->in_flight, batcher->replied)); batcher->replied++) {
        struct batch *batch = next->batch;
        if (batch->workers_out > 0 || (next->awaits_members && batch->is_on_bus))
            return;
        if (next->awaits_members)
            batch_result_take_names(&batch->result, &batch->bus.result);
        const struct awaited_reply *awaited;
        while ((awaited = ring_at(&batcher->awaited, 0)) && awaited->batch == batch) {
            complete_reply(batcher, awaited);
            ring_pop(&batcher->awaited);
        }
        stats_add_latency(batcher->stats, clock_now_us() - next->opened_us, next->timed_count);
        if (next->watcher)
            next->watcher->on_settled(next->watcher);
    }
}

/* With publish-ack local, a batch that has been replied to still holds its room until it settles.
 */
static void retire_settled(struct batcher *batcher)
{
    const struct batch_in_flight *oldest;
    while (batcher->replied > 0 && (oldest = ring_at(&batcher->in_flight, 0)) &&
           batch_is_complete(oldest->batch)) {
        batcher->weight -= oldest->weight;
        batcher->listings -= oldest->has_listing;
        batch_free(oldest->batch);
        ring_pop(&batcher->in_flight);
        batcher->replied--;
    }
    if (has_room(batcher))
        client_resume_all(&batcher->paused);
    if (batcher->listings < MAX_LISTINGS)
        client_resume_all(&batcher->paused_listings);
}

static void on_progress(struct batch *batch)
{
    struct batcher *batcher = batch->owner;
    complete_replies(batcher);
    retire_settled(batcher);
}

static void ensure_open(struct batcher *batcher)
{
    if (batcher->open.batch)
        return;
    batcher->open.batch = batch_new(batcher->runner, false, on_progress, batcher);
    batcher->open.opened_us = clock_now_us();
    buffer_reserve(&batcher->open.records, MIN(batcher->last_size, BATCHER_FULL_SIZE + 4 * KIB));
}

void batcher_add(struct batcher *batcher, const struct record *record)
{
    unsigned flags = batcher->runner->functions.entries[record->function].function.flags;
    ensure_open(batcher);
    batcher->open.flags |= flags;
    batcher->open.needs_bus |= !(flags & FUNCTION_NODE_ONLY);
    batcher->open.is_last_timed = flags & FUNCTION_TIMED;
    batcher_add_repeat(batcher, record);
}

void batcher_reply_counts(struct reply reply, const struct call_result *call)
{
    const uint32_t *counts = batch_result_counts(call->result) + call->first;
    const uint32_t *end = counts + call->count;
    char *at = buffer_reserve(reply.out, call->count * REPLY_MAX_HEADER_SIZE);
    while (counts < end)
        at = reply_put_header(at, ':', *counts++);
    reply.out->size = (size_t)(at - reply.out->data);
}

void batcher_reply_total(struct reply reply, const struct call_result *call)
{
    reply_integer(reply, batch_result_counts(call->result)[call->first]);
}

bool batcher_check_listing(struct reply reply, const struct call_result *call)
{
    enum listing_failure failure = call->result->failure;
    if (failure == LISTING_WHOLE)
        return true;
    client_count(call->client, STAT_REFUSED_LISTINGS, 1);
    if (failure == LISTING_OUT_OF_MEMORY)
        reply_error(reply, "OOM there is no room for the listing within max-client-memory");
    else if (failure == LISTING_PATTERN_TOO_COSTLY)
        reply_error(reply, "ERR the pattern takes too long to match");
    else if (failure == LISTING_TOO_COSTLY)
        reply_error(reply, "ERR the transaction's listings search more than %d names",
                    BATCH_RESULT_MAX_SEARCHED);
    else
        reply_error(reply, "ERR the listing is over the limit of %zu bytes",
                    BATCH_RESULT_MAX_NAMES_SIZE);
    return false;
}

void batcher_await(struct batcher *batcher, struct client *client, call_reply *reply)
{
    ensure_open(batcher);
    struct batch *batch = batcher->open.batch;
    size_t count = batch->record_count - batcher->open.awaited_count;
    struct awaited_reply *last = ring_at(&batcher->awaited, batcher->awaited.count - 1);

    if (last && last->batch == batch && last->reply == reply && reply == batcher_reply_counts &&
        replies_can_extend(client, last->pending)) {
        last->count += count;
    } else {
        *(struct awaited_reply *)ring_push(&batcher->awaited) =
            (struct awaited_reply){batch,
                                   replies_defer(client),
                                   reply,
                                   batcher->open.awaited_size,
                                   batcher->open.awaited_count,
                                   count};
        batcher->open.awaits_members |= awaits_members(batcher, reply);
    }
    batcher_pass_over(batcher);
}

void batcher_pass_over(struct batcher *batcher)
{
    ensure_open(batcher);
    batcher->open.awaited_size = batcher->open.records.size;
    batcher->open.awaited_count = batcher->open.batch->record_count;
}

void batcher_watch(struct batcher *batcher, struct batch_watcher *watcher)
{
    batcher_pass_over(batcher);
    batcher->open.watcher = watcher;
    batcher->open.awaits_members = true;
}

void batcher_catch_up(struct batcher *batcher)
{
    if (!batcher->open.batch)
        return;
    struct slice records = buffer_slice(&batcher->open.records);
    slice_take(&records, batcher->open.run_size);
    batcher->open.run_size = batcher->open.records.size;
    batch_run_early(batcher->open.batch, records);
}

void batcher_flush(struct batcher *batcher)
{
    struct open_batch open = batcher->open;
    if (!open.batch)
        return;
    struct batch_in_flight *added = ring_push(&batcher->in_flight);
    *added = (struct batch_in_flight){.batch = open.batch,
                                      .watcher = open.watcher,
                                      .weight = open.records.size + BATCH_WEIGHT,
                                      .timed_count = open.timed_count,
                                      .opened_us = open.opened_us,
                                      .awaits_members = open.awaits_members,
                                      .has_listing = open.flags & FUNCTION_LISTS};
    batcher->weight += added->weight;
    batcher->listings += added->has_listing;
    batcher->last_size = open.records.size + STAMP_SIZE;
    batcher->open = (struct open_batch){0};
    batch_start(open.batch, &open.records, open.run_size, open.needs_bus);
}
