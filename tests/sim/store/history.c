#include "tests/sim/store/history.h"

#include <inttypes.h>
#include <xxhash.h>

#include "common/map.h"
#include "common/memory.h"

/* What the search knows of an operation. */
struct mark {
    bool is_done;
    bool is_seen;   /* a push whose job some reply has shown */
    bool is_popped; /* and by an operation with a reply, for good */
};

/* The queue, after the operations that are done. */
struct model {
    uint64_t pushed;
    uint64_t popped;
    uint64_t digest; /* of which those are, and of the order of the pushes */
    size_t unexplained;
};

struct search {
    const struct history *history;
    struct mark *marks;
    uint64_t *ledger;
    bool *is_claimed; /* each place in the ledger that is known to be one push's */
    uint64_t *held;   /* for each pop, the job that it has; or zero */
    size_t *holders;  /* the places of the pops that may return theirs */
    size_t holder_count;
    struct map dead_ends;
    size_t stuck_at; /* the furthest that the oldest reply with no explanation has been */
};

void history_init(struct history *history, struct world *world)
{
    *history = (struct history){world, RING_OF(struct operation), 0};
}

void history_fini(struct history *history)
{
    ring_fini(&history->operations);
}

size_t history_begin(struct history *history, enum operation_type type, const struct host *host)
{
    size_t place = history->operations.count;
    *(struct operation *)ring_push(&history->operations) =
        (struct operation){.type = type,
                           .host = host,
                           .job = type == OPERATION_PUSH ? place + 1 : 0,
                           .began_us = history->world->now_us,
                           .began = ++history->last_event,
                           .ended = HISTORY_NEVER};
    return place;
}

struct operation *history_at(const struct history *history, size_t place)
{
    return ring_at(&history->operations, place);
}

void history_end(struct history *history, size_t place)
{
    history_at(history, place)->ended = ++history->last_event;
}

static struct operation *find_push(const struct history *history, uint64_t job)
{
    struct operation *push = history_at(history, job - 1);
    if (!push || push->type != OPERATION_PUSH || push->is_void)
        world_fail(history->world, "once: job %" PRIu64 " was refused, or never pushed", job);
    return push;
}

void history_on_ledger(struct history *history, uint64_t job, uint64_t place)
{
    struct operation *push = find_push(history, job);
    if (push->pushed != 0 && push->pushed != place)
        world_fail(history->world, "once: job %" PRIu64 " is push %" PRIu64 " and push %" PRIu64,
                   job, push->pushed, place);
    push->pushed = place;
}

static bool has_reply(const struct operation *operation)
{
    return operation->ended != HISTORY_NEVER;
}

static bool fits(const struct search *search, const struct operation *operation, struct model model)
{
    uint64_t length = model.pushed - model.popped;
    uint64_t front = length > 0 ? search->ledger[model.popped] : 0;
    if (!has_reply(operation) && operation->type == OPERATION_POP)
        return front != 0 && (operation->may_return || !search->marks[front - 1].is_popped);
    if (!has_reply(operation) && operation->type == OPERATION_PUSH)
        return operation->pushed != 0 ? operation->pushed == model.pushed + 1
                                      : !search->is_claimed[model.pushed + 1];
    switch (operation->type) {
    case OPERATION_PUSH:
        return operation->pushed == model.pushed + 1 && operation->length == length + 1;
    case OPERATION_POP:
    case OPERATION_PEEK:
        return operation->job == front;
    case OPERATION_COUNT:
        return operation->pushed == model.pushed;
    case OPERATION_MEASURE:
        return operation->pushed == model.pushed && operation->length == length;
    }
    return false;
}

static bool is_read(const struct operation *operation)
{
    return operation->type != OPERATION_PUSH &&
           (operation->type != OPERATION_POP || (has_reply(operation) && operation->job == 0));
}

static struct model apply(struct search *search, size_t place, struct model model)
{
    const struct operation *operation = history_at(search->history, place);
    if (operation->type == OPERATION_PUSH)
        search->ledger[model.pushed++] = operation->job;
    else if (!is_read(operation))
        search->held[place] = search->ledger[model.popped++];
    uint64_t step[] = {place, operation->type == OPERATION_PUSH ? model.pushed : 0};
    model.digest ^= XXH3_64bits(step, sizeof(step));
    model.unexplained -= has_reply(operation);
    return model;
}

/* Of those that have left no trace, any could stand for another, and the oldest fits most. */
static bool is_anonymous(const struct search *search, size_t place)
{
    const struct operation *operation = history_at(search->history, place);
    return !has_reply(operation) && !search->marks[place].is_seen;
}

static bool is_new(struct search *search, struct model model)
{
    size_t front_count = MIN(search->holder_count, model.pushed - model.popped);
    uint64_t digest = XXH3_64bits_withSeed(search->ledger + model.popped,
                                           front_count * sizeof(uint64_t), model.digest);
    for (size_t i = 0; i < search->holder_count; i++)
        digest = XXH3_64bits_withSeed(&search->held[search->holders[i]], sizeof(uint64_t), digest);
    if (map_first(&search->dead_ends, digest))
        return false;
    map_add(&search->dead_ends, digest, (union map_value){.pointer = search});
    return true;
}

static bool extend(struct search *search, size_t first, struct model model);

// NOLINTNEXTLINE(misc-no-recursion): as extend()
static bool extend_by_return(struct search *search, size_t first, struct model model)
{
    bool is_explained = false;
    model.popped--;
    for (size_t i = 0; i < search->holder_count && !is_explained; i++) {
        uint64_t *held = &search->held[search->holders[i]], job = *held;
        if (job == 0)
            continue;
        uint64_t replaced = search->ledger[model.popped];
        search->ledger[model.popped] = job;
        *held = 0;
        is_explained = extend(search, first, model);
        *held = job;
        search->ledger[model.popped] = replaced;
    }
    return is_explained;
}

/* Wing and Gong's search. Those before `first` are done. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the history is long
static bool extend(struct search *search, size_t first, struct model model)
{
    const struct history *history = search->history;
    if (model.unexplained == 0)
        return true;
    if (!is_new(search, model))
        return false;
    while (search->marks[first].is_done)
        first++;
    uint64_t first_end = HISTORY_NEVER;
    unsigned tried_anonymous = 0;
    const struct operation *next;
    for (size_t i = first; (next = history_at(history, i)) && next->began < first_end; i++) {
        if (search->marks[i].is_done)
            continue;
        if (first_end == HISTORY_NEVER && has_reply(next))
            search->stuck_at = MAX(search->stuck_at, i);
        first_end = MIN(first_end, next->ended);
        unsigned kind = is_anonymous(search, i) ? 1U << (2 * next->type + next->may_return) : 0;
        if (tried_anonymous & kind || !fits(search, next, model))
            continue;
        tried_anonymous |= kind;
        search->marks[i].is_done = true;
        bool is_explained = extend(search, first, apply(search, i, model));
        search->marks[i].is_done = false;
        search->held[i] = 0;
        /* A read that fits can never be the wrong choice. */
        if (is_explained || is_read(next))
            return is_explained;
    }
    return extend_by_return(search, first, model);
}

static void take_note(struct search *search, size_t place)
{
    const struct history *history = search->history;
    const struct operation *operation = history_at(history, place);
    search->marks[place].is_done =
        operation->is_void || (!has_reply(operation) && is_read(operation));
    if (operation->may_return && !search->marks[place].is_done)
        search->holders[search->holder_count++] = place;
    if (operation->type == OPERATION_PUSH && operation->pushed != 0) {
        if (operation->pushed > history->operations.count || search->is_claimed[operation->pushed])
            world_fail(history->world, "loss: job %" PRIu64 " is not the only push %" PRIu64,
                       operation->job, operation->pushed);
        search->is_claimed[operation->pushed] = search->marks[place].is_seen = true;
    } else if (operation->type != OPERATION_PUSH && operation->job != 0) {
        struct mark *push = &search->marks[find_push(history, operation->job)->job - 1];
        bool is_final = operation->type == OPERATION_POP && !operation->may_return;
        if (push->is_popped && is_final)
            world_fail(history->world, "once: job %" PRIu64 " is popped twice", operation->job);
        push->is_seen = true;
        push->is_popped |= is_final;
    }
}

void history_check(const struct history *history)
{
    size_t count = history->operations.count;
    struct search search = {.history = history,
                            .marks = memory_new_zeroed(count + 1, sizeof(*search.marks)),
                            .ledger = memory_new_zeroed(count + 1, sizeof(*search.ledger)),
                            .held = memory_new_zeroed(count + 1, sizeof(*search.held)),
                            .holders = memory_new_zeroed(count + 1, sizeof(*search.holders)),
                            .is_claimed = memory_new_zeroed(count + 2, sizeof(bool))};
    struct model model = {0};
    for (size_t i = 0; i < count; i++) {
        take_note(&search, i);
        model.unexplained += has_reply(history_at(history, i));
    }
    if (!extend(&search, 0, model)) {
        const struct operation *stuck = history_at(history, search.stuck_at);
        world_fail(history->world,
                   "order: none explains operation %zu, which began on %s at %.6f s, and those "
                   "beside it",
                   search.stuck_at + 1, stuck->host->name, (double)stuck->began_us / SECOND_US);
    }
    map_fini(&search.dead_ends);
    free(search.marks);
    free(search.ledger);
    free(search.held);
    free(search.holders);
    free(search.is_claimed);
}
