/* The commands on keys of any type. Their handlers run in the store; see call.h. */
#include <ctype.h>

#include "common/glob.h"
#include "server/commands/pipeline.h"

/* As in Redis, SCAN's count is a hint. */
#define MAX_SCAN_COUNT 10000

static void count_keys(struct store_call *call, bool should_delete)
{
    int64_t count = 0;
    for (size_t i = 1; i < call->count; i++) {
        keyspace_settle(call->keyspace);
        struct key *key = call_key(call, i);
        count += key_exists(key);
        if (should_delete)
            key_delete(key);
    }
    reply_integer(call->reply, count);
}

static void del_command(struct store_call *call)
{
    count_keys(call, true);
}

static void exists_command(struct store_call *call)
{
    count_keys(call, false);
}

static void type_command(struct store_call *call)
{
    reply_status(call->reply, key_methods_of(call_key(call, 1)->record.type)->name);
}

struct scan {
    struct store_call *call;
    int64_t count;
    const struct slice *pattern;
    const struct slice *type;
    size_t glob_steps;
    struct buffer found; /* as bulk strings */
    size_t found_count;
};

static bool parse_scan_option(const struct store_call *call, size_t index, struct scan *scan)
{
    struct slice option = call->arguments[index];
    if (index + 1 == call->count)
        return call_fail(call, "syntax error");
    const struct slice *value = &call->arguments[index + 1];

    if (slice_is_word(option, "count"))
        return call_integer(call, index + 1, &scan->count) &&
               (scan->count > 0 || call_fail(call, "syntax error"));
    if (slice_is_word(option, "match")) {
        /* As a glob, a star would leave out the empty name. */
        scan->pattern = slice_equal(*value, SLICE("*")) ? NULL : value;
        if (value->size > KEY_MAX_NAME_SIZE)
            reply_error(call->reply, "ERR the pattern is over %zu bytes", KEY_MAX_NAME_SIZE);
        return value->size <= KEY_MAX_NAME_SIZE;
    }
    scan->type = value;
    return slice_is_word(option, "type") || call_fail(call, "syntax error");
}

static bool parse_cursor(const struct store_call *call, uint64_t *cursor)
{
    struct slice digits = call->arguments[1];
    bool is_number = digits.size > 0;
    *cursor = 0;
    for (size_t i = 0; is_number && i < digits.size; i++)
        is_number = isdigit((unsigned char)digits.data[i]) &&
                    !__builtin_mul_overflow(*cursor, 10, cursor) &&
                    !__builtin_add_overflow(*cursor, digits.data[i] - '0', cursor);
    return is_number || call_fail(call, "invalid cursor");
}

static void on_key(void *context, struct key_name name, const struct key_record *record)
{
    struct scan *scan = context;
    if (scan->glob_steps > BATCH_RESULT_MAX_GLOB_STEPS ||
        (scan->type && !slice_is_word(*scan->type, key_methods_of(record->type)->name)) ||
        (scan->pattern && !glob_match_counting(*scan->pattern, name.bytes, &scan->glob_steps)) ||
        !call_may_show(scan->call, name.bytes))
        return;
    reply_bulk((struct reply){&scan->found, RESP2}, name.bytes);
    scan->found_count++;
}

static void scan_command(struct store_call *call)
{
    struct scan scan = {.call = call, .count = 10};
    uint64_t cursor;
    if (!parse_cursor(call, &cursor))
        return;
    for (size_t i = 2; i < call->count; i += 2)
        if (!parse_scan_option(call, i, &scan))
            return;

    cursor = keyspace_scan(call->keyspace, call->database, cursor,
                           (size_t)MIN(scan.count, MAX_SCAN_COUNT), on_key, &scan);
    if (scan.glob_steps > BATCH_RESULT_MAX_GLOB_STEPS) {
        call_fail(call, "the pattern takes too long to match");
    } else if (!call_has_room(call, scan.found.size)) {
        call_fail_shortage(call);
    } else {
        reply_array(call->reply, 2);
        reply_decimal(call->reply, cursor);
        reply_array(call->reply, scan.found_count);
        buffer_append(call->reply.out, buffer_slice(&scan.found));
    }
    buffer_fini(&scan.found);
}

#define KEYS(syntax, summary) .right = RIGHT_QUEUE, DOC("list", syntax, summary)

// clang-format off
const struct command keys_commands[] = {
    {"del", -2, STORE(del_command, 0), .names = {1, -1}, KEYS("key...", "Deletes lists.")},
    {"exists", -2, STORE(exists_command, STORE_READS), .names = {1, -1},
     KEYS("key...", "Counts those of the lists that exist.")},
    {"type", 2, STORE(type_command, STORE_READS), .names = {1, 1},
     KEYS("key", "Replies list, or none.")},
    {"scan", -2, STORE(scan_command, STORE_READS),
     KEYS("cursor [MATCH pattern] [COUNT count] [TYPE type]", "Names the lists, a few at a time.")},
    {0},
};
// clang-format on
