#include "server/pubsub/batcher.h"

#include "common/clock.h"
#include "server/client.h"
#include "server/node.h"
#include "server/pubsub/functions.h"

/* Bounds what a worker has under way. A call weighs its bytes and a little more, and a listing
 * weighs much, because its answer can be large. */
#define MAX_WEIGHT (4 * MIB)
#define CALL_WEIGHT KIB
#define LISTING_WEIGHT MIB

struct flight {
    struct call *call;
    size_t weight;
    size_t publishes;
    uint64_t opened_us;
    bool awaits_members;
};

/* A client's part of a call, and its wait for the reply. */
struct claim {
    struct call *call;
    struct client *client;
    call_reply *reply;
    struct reply_slot slot;
    size_t offset; /* of its first record */
    size_t first;
    size_t count;
    bool awaits_members;
};

void batcher_init(struct batcher *batcher, struct worker *worker)
{
    *batcher = (struct batcher){
        .worker = worker, .flights = RING_OF(struct flight), .claims = RING_OF(struct claim)};
    list_init(&batcher->parked);
}

void batcher_fini(struct batcher *batcher)
{
    CHECK(batcher_is_idle(batcher));
    ring_fini(&batcher->flights);
    ring_fini(&batcher->claims);
}

bool batcher_is_idle(const struct batcher *batcher)
{
    return batcher->flights.count == 0 && !batcher->open && !batcher->errand;
}

static bool has_room(const struct batcher *batcher)
{
    return batcher->weight + batcher->extra_weight < MAX_WEIGHT;
}

bool batcher_admit(struct batcher *batcher, struct client *client)
{
    return has_room(batcher) || client_park(client, &batcher->parked);
}

static struct call *open_call(struct batcher *batcher)
{
    if (!batcher->open) {
        batcher->open = call_new(batcher->worker);
        batcher->opened_us = clock_now_us();
        buffer_reserve(&batcher->records, MIN(batcher->last_size, BATCHER_FULL_SIZE + 4 * KIB));
    }
    return batcher->open;
}

void batcher_add(struct batcher *batcher, const struct record *record)
{
    open_call(batcher)->record_count++;
    record_append(&batcher->records, record);
    batcher->publishes += record->function == FUNCTION_PUBLISH;
    batcher->needs_bus |= record->function < FUNCTION_NODE_ONLY;
    if (record->function > FUNCTION_COUNT)
        batcher->extra_weight += LISTING_WEIGHT;
}

void batcher_reply_counts(struct reply reply, const struct call_result *result)
{
    const uint32_t *counts = tally_counts(result->tally) + result->first;
    const uint32_t *end = counts + result->count;
    char *at = buffer_reserve(reply.out, result->count * REPLY_MAX_HEADER_SIZE);
    while (counts < end)
        at = reply_put_header(at, ':', *counts++);
    reply.out->size = (size_t)(at - reply.out->data);
}

bool batcher_check_listing(struct reply reply, const struct call_result *result)
{
    enum tally_failure failure = result->tally->failure;
    if (failure == TALLY_WHOLE)
        return true;
    stats_add(result->client->worker->stats, STAT_REFUSED_LISTINGS, 1);
    if (failure == TALLY_OUT_OF_MEMORY)
        reply_error(reply, "OOM there is no room for the listing within max-client-memory");
    else if (failure == TALLY_TOO_COSTLY)
        reply_error(reply, "ERR the transaction's listings search more than %d names",
                    FUNCTIONS_MAX_VISITS);
    else
        reply_error(reply, "ERR the listing is over the limit of %zu bytes", TALLY_MAX_NAMES_SIZE);
    return false;
}

void batcher_await(struct batcher *batcher, struct client *client, call_reply *reply)
{
    struct call *call = open_call(batcher);
    size_t count = call->record_count - batcher->claimed_count;
    struct claim *last = ring_at(&batcher->claims, batcher->claims.count - 1);

    if (last && last->call == call && last->client == client && last->reply == reply &&
        reply == batcher_reply_counts && client_extends_slot(client, last->slot)) {
        last->count += count;
    } else {
        *(struct claim *)ring_push(&batcher->claims) = (struct claim){
            .call = call,
            .client = client,
            .reply = reply,
            .slot = client_defer_reply(client),
            .offset = batcher->claimed_size,
            .first = batcher->claimed_count,
            .count = count,
            .awaits_members = reply != batcher_reply_counts ||
                              batcher->worker->node->settings->publish_ack == PUBLISH_ACK_CLUSTER,
        };
    }
    batcher->claimed_size = batcher->records.size;
    batcher->claimed_count = call->record_count;
}

void batcher_catch_up(struct batcher *batcher)
{
    if (!batcher->open)
        return;
    struct slice records = buffer_slice(&batcher->records);
    slice_take(&records, batcher->run_size);
    batcher->run_size = batcher->records.size;
    functions_run(batcher->worker, records, (struct fanout_source){.made_us = UINT64_MAX}, false,
                  &batcher->open->tally);
}

static bool awaits_members(const struct batcher *batcher, const struct call *call)
{
    const struct claim *claim;
    for (size_t i = batcher->claims.count - 1;
         (claim = ring_at(&batcher->claims, i)) && claim->call == call; i--)
        if (claim->awaits_members)
            return true;
    return false;
}

static void start_open_call(struct batcher *batcher)
{
    struct call *call = batcher->open;
    size_t weight = batcher->records.size + CALL_WEIGHT + batcher->extra_weight;
    *(struct flight *)ring_push(&batcher->flights) = (struct flight){
        call, weight, batcher->publishes, batcher->opened_us, awaits_members(batcher, call)};
    batcher->weight += weight;
    batcher->last_size = batcher->records.size;

    call_start(call, blob_from_buffer(&batcher->records), batcher->run_size);
    if (batcher->needs_bus && batcher->worker->node->membership)
        call_send_to_bus(call);
    batcher->open = NULL;
    batcher->run_size = batcher->claimed_size = batcher->claimed_count = batcher->extra_weight = 0;
    batcher->publishes = 0;
    batcher->needs_bus = false;
}

static void reply_to(const struct claim *claim)
{
    struct call *call = claim->call;
    if (claim->awaits_members)
        tally_add_counts(&call->tally, &call->bus.tally, claim->first, claim->count);
    struct call_result result = {claim->client, call->records->bytes, &call->tally, claim->first,
                                 claim->count};
    slice_take(&result.records, claim->offset);
    claim->reply(client_begin_reply(claim->client, claim->slot), &result);
    client_end_reply(claim->client, claim->slot);
}

static void reply_for_completed(struct batcher *batcher)
{
    const struct flight *flight;
    for (; (flight = ring_at(&batcher->flights, batcher->replied)); batcher->replied++) {
        struct call *call = flight->call;
        if (call->workers_out > 0 || (flight->awaits_members && call->is_on_bus))
            return;
        if (flight->awaits_members)
            tally_take_names(&call->tally, &call->bus.tally);
        const struct claim *claim;
        while ((claim = ring_at(&batcher->claims, 0)) && claim->call == call) {
            reply_to(claim);
            ring_pop(&batcher->claims);
        }
        stats_add_latency(batcher->worker->stats, clock_now_us() - flight->opened_us,
                          flight->publishes);
    }
}

/* With publish-ack local, a call that has been replied to still holds its room until it settles. */
static void retire_settled(struct batcher *batcher)
{
    const struct flight *flight;
    while (batcher->replied > 0 && (flight = ring_at(&batcher->flights, 0)) &&
           !flight->call->is_on_bus) {
        batcher->weight -= flight->weight;
        call_free(flight->call);
        ring_pop(&batcher->flights);
        batcher->replied--;
    }
    if (has_room(batcher))
        client_resume_parked(&batcher->parked);
}

void batcher_start_errand(struct batcher *batcher, struct errand *errand, struct buffer *records,
                          size_t count)
{
    CHECK(!batcher->errand);
    batcher->errand = errand;
    errand->call = call_new(batcher->worker);
    errand->call->record_count = count;
    call_start(errand->call, blob_from_buffer(records), 0);
    if (batcher->worker->node->membership)
        call_send_to_bus(errand->call);
}

static void finish_errand(struct batcher *batcher)
{
    struct errand *errand = batcher->errand;
    struct call *call = errand->call;
    if (call->workers_out > 0 || call->is_on_bus)
        return;
    tally_add_counts(&call->tally, &call->bus.tally, 0, call->record_count);
    tally_take_names(&call->tally, &call->bus.tally);
    batcher->errand = NULL;
    mailbox_post(&batcher->worker->mailbox, &errand->task, errand->on_done);
}

void batcher_flush(struct batcher *batcher)
{
    if (batcher->open)
        start_open_call(batcher);
    reply_for_completed(batcher);
    retire_settled(batcher);
    if (batcher->errand)
        finish_errand(batcher);
}

void batcher_start_if_full(struct batcher *batcher)
{
    if (batcher_is_full(batcher))
        batcher_flush(batcher);
}
