/* The commands that work on the ends of lists. A variant is an end, unless it says otherwise. */
#include "common/memory.h"
#include "server/commands/store/handler.h"
#include "server/store/lists/list_search.h"

/* Beside the end, for a push that makes no list. */
#define ONLY_IF_EXISTS 2
#define USUAL_NAME_SIZE 256

static enum list_end end_of(const struct store_call *call)
{
    return call_variant(call) % ONLY_IF_EXISTS;
}

static void push_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_LIST);
    if (!key)
        return;
    if (key_exists(key) || call_variant(call) < ONLY_IF_EXISTS) {
        for (size_t i = 2; i < call->count; i++)
            list_push(key, end_of(call), call->arguments[i]);
        call->counts->pushed += (uint32_t)(call->count - 2);
    }
    call_reply_count(call, key->record.length);
}

/* Returns whether there was room. */
static bool pop_one(struct store_call *call, struct key *key, enum list_end end)
{
    if (!call_has_room(call, list_peek_size(key, end)))
        return false;
    reply_bulk(call->reply, list_pop_value(key, end));
    call->counts->popped++;
    return true;
}

/* Gives fewer if there is no room for all. */
static void pop_many(struct store_call *call, struct key *key, enum list_end end, uint64_t wanted)
{
    size_t start = call->reply.out->size;
    uint64_t count = 0;
    while (count < wanted && key_exists(key) && pop_one(call, key, end))
        count++;
    if (count > 0)
        call_accept_fewer(call);
    reply_prepend(call->reply, start, reply_array, count);
}

static void pop_command(struct store_call *call)
{
    int64_t count = 0;
    bool is_valid = call->count > 3 ? call_fail_arity(call) : call_optional_count(call, &count);
    struct key *key = is_valid ? call_key_as(call, 1, TYPE_LIST) : NULL;
    if (key && !key_exists(key))
        (call->count == 3 ? reply_null_array : reply_null)(call->reply);
    else if (key && call->count == 3)
        pop_many(call, key, end_of(call), (uint64_t)count);
    else if (key)
        pop_one(call, key, end_of(call));
}

static void bpop_command(struct store_call *call)
{
    if (!call_check_timeout(call, call->count - 1))
        return;
    struct key *key = call_first_or_block(call, 1, call->count - 2, TYPE_LIST, true);
    if (!key)
        return;
    reply_array(call->reply, 2);
    reply_bulk(call->reply, key->name.bytes);
    pop_one(call, key, end_of(call));
}

/* The last job that was taken goes back first. */
static void unpop(struct store_call *call, enum list_end end)
{
    struct slice reply = call->arguments[call->count - 1], job;
    struct key *key = call_take_key(call, &reply, TYPE_LIST);
    struct slice *jobs = NULL;
    size_t count = 0, capacity = 0;
    while (key && reply_take_string(&reply, &job)) {
        jobs = memory_grow(jobs, &capacity, count + 1, sizeof(job));
        jobs[count++] = job;
    }
    while (count > 0)
        list_push(key, end, jobs[--count]);
    free(jobs);
}

static void bpop_undo(struct store_call *call)
{
    unpop(call, end_of(call));
}

static bool parse_end(const struct store_call *call, size_t index, enum list_end *end)
{
    bool is_left = call_has_word(call, index, "left");
    *end = is_left ? LIST_LEFT : LIST_RIGHT;
    return is_left || call_has_word(call, index, "right") || call_fail_syntax(call);
}

/* LMPOP's and BLMPOP's, which has a timeout before their number. */
static struct argument_range find_counted_keys(const struct slice *arguments, size_t count)
{
    size_t at = slice_is_word(arguments[0], "blmpop") ? 2 : 1;
    int64_t key_count;
    if (slice_to_integer(arguments[at], &key_count) < 0 || key_count < 1 ||
        (uint64_t)key_count >= count - at)
        return (struct argument_range){0};
    return (struct argument_range){.first = (int)at + 1, .last = (int)at + (int)key_count};
}

/* What follows LMPOP's keys, from `index` on. */
static bool parse_end_and_count(const struct store_call *call, size_t index, enum list_end *end,
                                int64_t *count)
{
    if (!parse_end(call, index++, end))
        return false;
    if (index + 1 < call->count && call_has_word(call, index, "count")) {
        if (!call_at_least(call, index + 1, 1, count, "count should be greater than 0"))
            return false;
        index += 2;
    }
    return index == call->count || call_fail_syntax(call);
}

/* The variant is whether it blocks. */
static void lmpop_command(struct store_call *call)
{
    bool may_block = call_variant(call);
    size_t first = may_block ? 3 : 2;
    int64_t key_count, count = 1;
    enum list_end end;
    if (!call_at_least(call, first - 1, 1, &key_count, "numkeys should be greater than 0") ||
        !parse_end_and_count(call, first + (size_t)key_count, &end, &count) ||
        (may_block && !call_check_timeout(call, 1)))
        return;
    struct key *key = call_first_or_block(call, first, (size_t)key_count, TYPE_LIST, may_block);
    if (!key)
        return;
    reply_array(call->reply, 2);
    reply_bulk(call->reply, key->name.bytes);
    pop_many(call, key, end, (uint64_t)count);
}

static void blmpop_undo(struct store_call *call)
{
    enum list_end end;
    if (parse_end(call, (size_t)find_counted_keys(call->arguments, call->count).last + 1, &end))
        unpop(call, end);
}

/* The variant of the moves. */
enum move_flag {
    MOVE_NAMES_ENDS = 1 << 0,
    MOVE_BLOCKS = 1 << 1,
};

struct move {
    enum list_end from;
    enum list_end to;
};

static bool parse_move(const struct store_call *call, struct move *move)
{
    *move = (struct move){LIST_RIGHT, LIST_LEFT};
    return !(call_variant(call) & MOVE_NAMES_ENDS) ||
           (parse_end(call, 3, &move->from) && parse_end(call, 4, &move->to));
}

/* A worker can have a list of its own however far the store is above its size. */
static bool may_move_to(const struct store_call *call, const struct key *destination)
{
    return call_may_rearrange(call) &&
           (key_exists(destination) || destination->name.bytes.size <= USUAL_NAME_SIZE ||
            call_may_exceed(call, destination->name.bytes.size));
}

static void move_command(struct store_call *call)
{
    bool may_block = call_variant(call) & MOVE_BLOCKS;
    struct move move;
    if (!parse_move(call, &move) || (may_block && !call_check_timeout(call, call->count - 1)))
        return;
    struct key *source = call_key_as(call, 1, TYPE_LIST), *destination;
    if (source && !key_exists(source)) {
        if (!may_block ||
            !call_block(call, (struct blocking){call->arguments + 1, 1, TYPE_LIST, NULL}))
            reply_null(call->reply);
    } else if (source && (destination = call_key_as(call, 2, TYPE_LIST)) &&
               may_move_to(call, destination) &&
               call_has_room(call, list_peek_size(source, move.from))) {
        reply_bulk(call->reply, list_move(source, move.from, destination, move.to));
    }
}

/* Unless somebody has taken the job from where it was moved to. */
static void move_undo(struct store_call *call)
{
    struct slice reply = call->arguments[call->count - 1], job;
    struct key *source = call_key_as(call, 1, TYPE_LIST), *destination = call_key(call, 2);
    struct move move;
    if (source && destination->record.type == TYPE_LIST && parse_move(call, &move) &&
        reply_take_string(&reply, &job) && list_remove_values(destination, move.to, 1, job) > 0)
        list_push(source, move.from, job);
}

#define MOVES(variant) \
    STORE_BLOCKING(move_command, STORE_DRAINS, variant, move_undo, timeout_is_last)

// clang-format off
const struct command lists_commands[] = {
    {"lpush", -3, STORE_AS(push_command, STORE_GROWS, LIST_LEFT),
     ON_KEY("list", "key element...", "Adds jobs at the left end.")},
    {"rpush", -3, STORE_AS(push_command, STORE_GROWS, LIST_RIGHT),
     ON_KEY("list", "key element...", "Adds jobs at the right end.")},
    {"lpushx", -3, STORE_AS(push_command, STORE_GROWS, LIST_LEFT | ONLY_IF_EXISTS),
     ON_KEY("list", "key element...", "Is LPUSH, if the list exists.")},
    {"rpushx", -3, STORE_AS(push_command, STORE_GROWS, LIST_RIGHT | ONLY_IF_EXISTS),
     ON_KEY("list", "key element...", "Is RPUSH, if the list exists.")},
    {"lpop", -2, STORE_AS(pop_command, STORE_DRAINS, LIST_LEFT),
     ON_KEY("list", "key [count]", "Takes jobs from the left end.")},
    {"rpop", -2, STORE_AS(pop_command, STORE_DRAINS, LIST_RIGHT),
     ON_KEY("list", "key [count]", "Takes jobs from the right end.")},
    {"blpop", -3, STORE_POP(bpop_command, LIST_LEFT, bpop_undo, timeout_is_last),
     ON_KEYS(1, -2, "list", "key... timeout", "Waits for a job at the left end of any of the lists.")},
    {"brpop", -3, STORE_POP(bpop_command, LIST_RIGHT, bpop_undo, timeout_is_last),
     ON_KEYS(1, -2, "list", "key... timeout", "Waits for a job at the right end of any of the lists.")},
    {"lmpop", -4, STORE_AS(lmpop_command, STORE_DRAINS, false), .find_names = find_counted_keys,
     ON_KEYS(0, 0, "list", "numkeys key... LEFT|RIGHT [COUNT count]",
             "Takes jobs from the first of the lists that has any.")},
    {"blmpop", -5, STORE_POP(lmpop_command, true, blmpop_undo, timeout_is_first),
     .find_names = find_counted_keys,
     ON_KEYS(0, 0, "list", "timeout numkeys key... LEFT|RIGHT [COUNT count]", "Is LMPOP, and waits.")},
    {"lmove", 5, STORE_AS(move_command, STORE_DRAINS, MOVE_NAMES_ENDS),
     ON_KEYS(1, 2, "list", "source destination LEFT|RIGHT LEFT|RIGHT", "Moves a job to another list.")},
    {"blmove", 6, MOVES(MOVE_NAMES_ENDS | MOVE_BLOCKS),
     ON_KEYS(1, 2, "list", "source destination LEFT|RIGHT LEFT|RIGHT timeout",
             "Waits for a job, and moves it.")},
    {"rpoplpush", 3, STORE(move_command, STORE_DRAINS),
     ON_KEYS(1, 2, "list", "source destination", "Is LMOVE with RIGHT LEFT.")},
    {"brpoplpush", 4, MOVES(MOVE_BLOCKS),
     ON_KEYS(1, 2, "list", "source destination timeout", "Is BLMOVE with RIGHT LEFT.")},
    {"llen", 2, STORE_AS(length_command, STORE_READS, TYPE_LIST),
     ON_KEY("list", "key", "Counts a list's jobs.")},
    {0},
};
// clang-format on
