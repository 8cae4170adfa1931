/* The list commands. Their handlers run in the store; see call.h. */
#include <errno.h>
#include <stdlib.h>

#include "server/commands/pipeline.h"
#include "server/store/disk/store_space.h"
#include "server/store/lists/list_search.h"

#define DISK_TOO_FULL "OOM the queue node's disk is too full for this; pop some jobs"

static void push(struct store_call *call, enum list_end end)
{
    struct key *key = call_key(call, 1);
    for (size_t i = 2; i < call->count; i++)
        list_push(key, end, call->arguments[i]);
    call->counts->pushed += (uint32_t)(call->count - 2);
    reply_integer(call->reply, (int64_t)key->record.length);
}

static void lpush_command(struct store_call *call)
{
    push(call, LIST_LEFT);
}

static void rpush_command(struct store_call *call)
{
    push(call, LIST_RIGHT);
}

/* Replies with the reason if not. */
static bool has_room_for_job(struct store_call *call, struct key *key, enum list_end end)
{
    if (call_has_room(call, list_peek_size(key, end)))
        return true;
    call_fail_shortage(call);
    return false;
}

static void pop_one(struct store_call *call, struct key *key, enum list_end end)
{
    reply_bulk(call->reply, list_pop_value(key, end));
    call->counts->popped++;
}

/* Gives fewer if there is no room for all. */
static void pop_many(struct store_call *call, struct key *key, enum list_end end, uint64_t wanted)
{
    struct buffer *out = call->reply.out;
    size_t start = out->size;
    uint64_t count = 0;
    wanted = MIN(wanted, key->record.length);
    reply_array(call->reply, wanted);
    size_t jobs_start = out->size;
    for (; count < wanted && call_has_room(call, list_peek_size(key, end)); count++)
        pop_one(call, key, end);
    if (count == 0 && wanted > 0) {
        call_fail_shortage(call);
    } else if (count < wanted) {
        char *jobs = reply_put_header(out->data + start, '*', (int64_t)count);
        memmove(jobs, out->data + jobs_start, out->size - jobs_start);
        out->size -= (size_t)(out->data + jobs_start - jobs);
    }
}

static void pop(struct store_call *call, enum list_end end)
{
    struct key *key = call_key(call, 1);
    int64_t count = 0;
    if (call->count > 3)
        reply_error(call->reply, "ERR " COMMAND_ARITY_ERROR, end == LIST_LEFT ? "lpop" : "rpop");
    else if (call->count == 3 && (slice_to_integer(call->arguments[2], &count) < 0 || count < 0))
        call_fail(call, "value is out of range, must be positive");
    else if (!key_exists(key))
        (call->count == 3 ? reply_null_array : reply_null)(call->reply);
    else if (call->count == 3)
        pop_many(call, key, end, (uint64_t)count);
    else if (has_room_for_job(call, key, end))
        pop_one(call, key, end);
}

static void lpop_command(struct store_call *call)
{
    pop(call, LIST_LEFT);
}

static void rpop_command(struct store_call *call)
{
    pop(call, LIST_RIGHT);
}

static bool check_timeout(const struct store_call *call)
{
    uint64_t timeout_ms;
    const char *error = call_parse_timeout(call->arguments[call->count - 1], &timeout_ms);
    return !error || call_fail(call, error);
}

static void pop_or_block(struct store_call *call, enum list_end end)
{
    if (!check_timeout(call))
        return;
    for (size_t i = 1; i < call->count - 1; i++) {
        keyspace_settle(call->keyspace);
        struct key *key = call_key(call, i);
        if (!key_exists(key))
            continue;
        if (has_room_for_job(call, key, end)) {
            reply_array(call->reply, 2);
            reply_bulk(call->reply, call->arguments[i]);
            pop_one(call, key, end);
        }
        return;
    }
    if (!call_block(call, call->count - 2))
        reply_null_array(call->reply);
}

static void blpop_command(struct store_call *call)
{
    pop_or_block(call, LIST_LEFT);
}

static void brpop_command(struct store_call *call)
{
    pop_or_block(call, LIST_RIGHT);
}

/* Takes the first bulk string off one of our own replies. */
static struct slice take_bulk(struct slice *reply)
{
    const char *header = memchr(reply->data, '$', reply->size);
    const char *end =
        header ? memchr(header, '\r', (size_t)(reply->data + reply->size - header)) : NULL;
    int64_t size = 0;
    if (!end || slice_to_integer((struct slice){header + 1, (size_t)(end - header - 1)}, &size) < 0)
        return SLICE("");
    slice_take(reply, MIN((size_t)(end + 2 - reply->data), reply->size));
    return slice_take(reply, MIN((size_t)size, reply->size));
}

static void unpop(struct store_call *call, enum list_end end)
{
    struct slice reply = call->arguments[call->count - 1];
    struct key_name name = {call->database, take_bulk(&reply)};
    if (name.bytes.size <= KEY_MAX_NAME_SIZE)
        list_push(keyspace_find(call->keyspace, name), end, take_bulk(&reply));
}

static void blpop_undo(struct store_call *call)
{
    unpop(call, LIST_LEFT);
}

static void brpop_undo(struct store_call *call)
{
    unpop(call, LIST_RIGHT);
}

struct move {
    enum list_end from;
    enum list_end to;
};

#define ROTATION ((struct move){LIST_RIGHT, LIST_LEFT})

static bool parse_end(const struct store_call *call, size_t index, enum list_end *end)
{
    bool is_left = slice_is_word(call->arguments[index], "left");
    *end = is_left ? LIST_LEFT : LIST_RIGHT;
    return is_left || slice_is_word(call->arguments[index], "right") ||
           call_fail(call, "syntax error");
}

static bool parse_move(const struct store_call *call, struct move *move)
{
    return parse_end(call, 3, &move->from) && parse_end(call, 4, &move->to);
}

static void move_one(struct store_call *call, struct move move, bool may_block)
{
    struct key *source = call_key(call, 1);
    if (!key_exists(source)) {
        if (!may_block || !call_block(call, 1))
            reply_null(call->reply);
    } else if (store_space_check_rewrite(records_space(call->keyspace->records), 0) < 0) {
        reply_error(call->reply, DISK_TOO_FULL);
    } else if (has_room_for_job(call, source, move.from)) {
        reply_bulk(call->reply, list_move(source, move.from, call_key(call, 2), move.to));
    }
}

static void lmove_command(struct store_call *call)
{
    struct move move;
    if (parse_move(call, &move))
        move_one(call, move, false);
}

static void blmove_command(struct store_call *call)
{
    struct move move;
    if (parse_move(call, &move) && check_timeout(call))
        move_one(call, move, true);
}

static void rpoplpush_command(struct store_call *call)
{
    move_one(call, ROTATION, false);
}

static void brpoplpush_command(struct store_call *call)
{
    if (check_timeout(call))
        move_one(call, ROTATION, true);
}

/* Unless somebody has taken the job from where it was moved to. */
static void unmove(struct store_call *call, struct move move)
{
    struct slice reply = call->arguments[call->count - 1];
    struct slice job = take_bulk(&reply);
    struct key *destination = call_key(call, 2);
    if (key_exists(destination) && list_remove_values(destination, move.to, 1, job) > 0)
        list_push(call_key(call, 1), move.from, job);
}

static void blmove_undo(struct store_call *call)
{
    struct move move;
    if (parse_move(call, &move))
        unmove(call, move);
}

static void brpoplpush_undo(struct store_call *call)
{
    unmove(call, ROTATION);
}

static void lrem_command(struct store_call *call)
{
    int64_t count;
    if (!call_integer(call, 2, &count))
        return;
    if (count == INT64_MIN) {
        call_fail(call, "value is out of range, value must between -9223372036854775807 and "
                        "9223372036854775807");
        return;
    }
    struct key *key = call_key(call, 1);
    uint64_t limit = count == 0 ? UINT64_MAX : (uint64_t)llabs(count);
    int64_t removed = key_exists(key) ? list_remove_values(key, count < 0 ? LIST_RIGHT : LIST_LEFT,
                                                           limit, call->arguments[3])
                                      : 0;
    if (removed == -E2BIG)
        call_fail(call, "it would rewrite too much of the list at once; give a smaller count");
    else if (removed < 0)
        reply_error(call->reply, DISK_TOO_FULL);
    else
        reply_integer(call->reply, removed);
}

static void llen_command(struct store_call *call)
{
    reply_integer(call->reply, (int64_t)call_key(call, 1)->record.length);
}

struct span {
    uint64_t first;
    uint64_t count;
};

/* A negative index counts from the right, a range includes both its ends, and what lies outside the
 * list is ignored. */
static bool parse_span(const struct store_call *call, const struct key *key, struct span *span)
{
    int64_t length = (int64_t)key->record.length;
    int64_t start, stop;
    if (!call_integer(call, 2, &start) || !call_integer(call, 3, &stop))
        return false;
    start = start < 0 ? MAX(start + length, 0) : start;
    stop = stop < 0 ? stop + length : MIN(stop, length - 1);
    *span = start > stop ? (struct span){0}
                         : (struct span){(uint64_t)start, (uint64_t)(stop - start + 1)};
    return true;
}

static bool reply_with_value(void *context, struct slice value)
{
    struct store_call *call = context;
    if (call_has_room(call, value.size))
        reply_bulk(call->reply, value);
    return !call->shortage;
}

static void reply_with_values(struct store_call *call, struct key *key, struct span span)
{
    if (span.count > 0)
        list_visit(key, span.first, span.count, reply_with_value, call);
    if (call->shortage)
        call_fail_shortage(call);
}

static void lrange_command(struct store_call *call)
{
    struct key *key = call_key(call, 1);
    struct span span;
    if (!parse_span(call, key, &span))
        return;
    reply_array(call->reply, span.count);
    reply_with_values(call, key, span);
}

/* As in Redis, a bad index is an error only if the list exists. */
static void lindex_command(struct store_call *call)
{
    struct key *key = call_key(call, 1);
    int64_t length = (int64_t)key->record.length;
    int64_t index = 0;
    if (length > 0 && !call_integer(call, 2, &index))
        return;
    if (index < -length || index >= length)
        reply_null(call->reply);
    else
        reply_with_values(call, key,
                          (struct span){(uint64_t)(index < 0 ? index + length : index), 1});
}

static void ltrim_command(struct store_call *call)
{
    struct key *key = call_key(call, 1);
    struct span kept;
    if (!parse_span(call, key, &kept))
        return;
    list_trim(key, kept.first, kept.count);
    reply_status(call->reply, "OK");
}

#define LIST(syntax, summary) .right = RIGHT_QUEUE, DOC("list", syntax, summary)

// clang-format off
const struct command lists_commands[] = {
    {"lpush", -3, STORE(lpush_command, STORE_GROWS), .names = {1, 1},
     LIST("key element...", "Adds jobs at the left end.")},
    {"rpush", -3, STORE(rpush_command, STORE_GROWS), .names = {1, 1},
     LIST("key element...", "Adds jobs at the right end.")},
    {"lpop", -2, STORE(lpop_command, 0), .names = {1, 1},
     LIST("key [count]", "Takes jobs from the left end.")},
    {"rpop", -2, STORE(rpop_command, 0), .names = {1, 1},
     LIST("key [count]", "Takes jobs from the right end.")},
    {"blpop", -3, STORE_BLOCKING(blpop_command, blpop_undo), .names = {1, -2},
     LIST("key... timeout", "Waits for a job at the left end of any of the lists.")},
    {"brpop", -3, STORE_BLOCKING(brpop_command, brpop_undo), .names = {1, -2},
     LIST("key... timeout", "Waits for a job at the right end of any of the lists.")},
    {"lmove", 5, STORE(lmove_command, 0), .names = {1, 2},
     LIST("source destination LEFT|RIGHT LEFT|RIGHT", "Moves a job to another list.")},
    {"blmove", 6, STORE_BLOCKING(blmove_command, blmove_undo), .names = {1, 2},
     LIST("source destination LEFT|RIGHT LEFT|RIGHT timeout", "Waits for a job, and moves it.")},
    {"rpoplpush", 3, STORE(rpoplpush_command, 0), .names = {1, 2},
     LIST("source destination", "Is LMOVE with RIGHT LEFT.")},
    {"brpoplpush", 4, STORE_BLOCKING(brpoplpush_command, brpoplpush_undo), .names = {1, 2},
     LIST("source destination timeout", "Is BLMOVE with RIGHT LEFT.")},
    {"lrem", 4, STORE(lrem_command, 0), .names = {1, 1},
     LIST("key count element", "Removes the jobs that equal an element.")},
    {"llen", 2, STORE(llen_command, STORE_READS), .names = {1, 1},
     LIST("key", "Counts a list's jobs.")},
    {"lrange", 4, STORE(lrange_command, STORE_READS), .names = {1, 1},
     LIST("key start stop", "Shows a part of a list.")},
    {"lindex", 3, STORE(lindex_command, STORE_READS), .names = {1, 1},
     LIST("key index", "Shows one job.")},
    {"ltrim", 4, STORE(ltrim_command, 0), .names = {1, 1},
     LIST("key start stop", "Keeps only a part of a list.")},
    {0},
};
// clang-format on
