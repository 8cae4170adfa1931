/* The commands that reach into the middle of lists. */
#include <stdlib.h>

#include "server/commands/store/handler.h"
#include "server/store/lists/list_search.h"
#include "server/store/lists/list_splice.h"

static void lrem_command(struct store_call *call)
{
    int64_t count;
    struct key *key = call_signed_count(call, 2, &count) ? call_key_as(call, 1, TYPE_LIST) : NULL;
    if (!key)
        return;
    uint64_t limit = count == 0 ? UINT64_MAX : (uint64_t)llabs(count);
    int64_t removed = key_exists(key) ? list_remove_values(key, count < 0 ? LIST_RIGHT : LIST_LEFT,
                                                           limit, call->arguments[3])
                                      : 0;
    if (call_could_rewrite(call, (int)MIN(removed, 0)))
        reply_integer(call->reply, removed);
}

/* Returns the key, or NULL if it has replied. */
static struct key *parse_span(const struct store_call *call, struct span *span)
{
    int64_t start, stop;
    if (!call_integer(call, 2, &start) || !call_integer(call, 3, &stop))
        return NULL;
    struct key *key = call_key_as(call, 1, TYPE_LIST);
    if (key)
        *span = span_between(start, stop, key->record.length);
    return key;
}

static bool reply_with_value(void *call, struct slice value)
{
    return call_reply_bulk(call, value);
}

static void lrange_command(struct store_call *call)
{
    struct span span;
    struct key *key = parse_span(call, &span);
    if (!key)
        return;
    reply_array(call->reply, span.count);
    if (span.count > 0)
        list_visit(key, span.first, span.count, LIST_LEFT, reply_with_value, call);
}

static void ltrim_command(struct store_call *call)
{
    struct span kept;
    struct key *key = parse_span(call, &kept);
    if (!key)
        return;
    /* As in Redis, WATCH notices even if nothing goes. */
    if (key_exists(key))
        key_touch(key);
    list_trim(key, kept.first, kept.count);
    call_reply_ok(call);
}

/* Returns whether the list has it. A negative one counts from the right. */
static bool resolve(const struct key *key, int64_t *index)
{
    *index += *index < 0 ? (int64_t)key->record.length : 0;
    return (uint64_t)*index < key->record.length;
}

/* As in Redis, a bad index is an error only if the list exists. */
static void lindex_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_LIST);
    int64_t index = 0;
    if (!key || (key_exists(key) && !call_integer(call, 2, &index)))
        return;
    if (resolve(key, &index))
        list_visit(key, (uint64_t)index, 1, LIST_LEFT, reply_with_value, call);
    else
        reply_null(call->reply);
}

static void lset_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_LIST);
    int64_t index;
    if (key && (key_exists(key) || call_fail(call, "no such key")) &&
        call_integer(call, 2, &index) &&
        (resolve(key, &index) || call_fail(call, "index out of range")) &&
        call_could_rewrite(call, list_splice_value(key, (uint64_t)index, true, call->arguments[3])))
        call_reply_ok(call);
}

struct search {
    struct slice value;
    uint64_t skipped; /* matches that are still to be */
    uint64_t wanted;
    uint64_t found;
    int64_t index; /* of the value that is being looked at */
    int64_t step;
    struct store_call *call; /* to reply to with each index, or NULL */
};

static bool on_value(void *context, struct slice value)
{
    struct search *search = context;
    search->index += search->step;
    if (!slice_equal(value, search->value))
        return true;
    if (search->skipped > 0) {
        search->skipped--;
        return true;
    }
    if (search->call)
        reply_integer(search->call->reply, search->index);
    return ++search->found != search->wanted && (!search->call || call_has_room(search->call, 0));
}

/* Looks at up to `limit` values. */
static void find(struct key *key, enum list_end from, uint64_t limit, struct search *search)
{
    search->step = from == LIST_LEFT ? 1 : -1;
    search->index = from == LIST_LEFT ? -1 : (int64_t)key->record.length;
    if (key_exists(key))
        list_visit(key, (uint64_t)(search->index + search->step), MIN(limit, key->record.length),
                   from, on_value, search);
}

static void linsert_command(struct store_call *call)
{
    bool is_after = call_has_word(call, 2, "after");
    struct search search = {call->arguments[3], .wanted = 1};
    bool is_valid = is_after || call_has_word(call, 2, "before") || call_fail_syntax(call);
    struct key *key = is_valid ? call_key_as(call, 1, TYPE_LIST) : NULL;
    if (!key)
        return;
    find(key, LIST_LEFT, UINT64_MAX, &search);
    if (search.found == 0)
        reply_integer(call->reply, key_exists(key) ? -1 : 0);
    else if (call_could_rewrite(call, list_splice_value(key, (uint64_t)search.index + is_after,
                                                        false, call->arguments[4])))
        call_reply_count(call, key->record.length);
}

struct position_options {
    int64_t rank;
    int64_t count; /* negative if it is not given */
    int64_t max_length;
};

static bool parse_position_option(const struct store_call *call, size_t index,
                                  struct position_options *options)
{
    if (index + 1 == call->count)
        return call_fail_syntax(call);
    if (call_has_word(call, index, "count"))
        return call_at_least(call, index + 1, 0, &options->count, "COUNT can't be negative");
    if (call_has_word(call, index, "maxlen"))
        return call_at_least(call, index + 1, 0, &options->max_length, "MAXLEN can't be negative");
    if (!call_has_word(call, index, "rank"))
        return call_fail_syntax(call);
    return call_signed_count(call, index + 1, &options->rank) &&
           (options->rank != 0 ||
            call_fail(call, "RANK can't be zero: use 1 to start from the first match, 2 from the "
                            "second ... or use negative to start from the end of the list"));
}

static void lpos_command(struct store_call *call)
{
    struct position_options options = {1, -1, 0};
    for (size_t i = 3; i < call->count; i += 2)
        if (!parse_position_option(call, i, &options))
            return;
    struct key *key = call_key_as(call, 1, TYPE_LIST);
    if (!key)
        return;
    struct search search = {call->arguments[2], (uint64_t)llabs(options.rank) - 1,
                            options.count < 0 ? 1 : (uint64_t)options.count, .call = call};
    find(key, options.rank < 0 ? LIST_RIGHT : LIST_LEFT,
         options.max_length > 0 ? (uint64_t)options.max_length : UINT64_MAX, &search);
    if (options.count >= 0)
        reply_prepend(call->reply, call->reply_start, reply_array, search.found);
    else if (search.found == 0)
        reply_null(call->reply);
}

// clang-format off
const struct command list_ranges_commands[] = {
    {"lrem", 4, STORE(lrem_command, STORE_DRAINS),
     ON_KEY("list", "key count element", "Removes the jobs that equal an element.")},
    {"lrange", 4, STORE(lrange_command, STORE_READS),
     ON_KEY("list", "key start stop", "Shows a part of a list.")},
    {"ltrim", 4, STORE(ltrim_command, 0),
     ON_KEY("list", "key start stop", "Keeps only a part of a list.")},
    {"lindex", 3, STORE(lindex_command, STORE_READS), ON_KEY("list", "key index", "Shows one job.")},
    {"lset", 4, STORE(lset_command, STORE_GROWS),
     ON_KEY("list", "key index element", "Replaces one job.")},
    {"linsert", 5, STORE(linsert_command, STORE_GROWS),
     ON_KEY("list", "key BEFORE|AFTER pivot element", "Adds a job beside another.")},
    {"lpos", -3, STORE(lpos_command, STORE_READS),
     ON_KEY("list", "key element [RANK rank] [COUNT count] [MAXLEN length]",
            "Finds the jobs that equal an element.")},
    {0},
};
// clang-format on
