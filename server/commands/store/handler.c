#include "server/commands/store/handler.h"

#include <math.h>

#include "server/resp/number.h"

unsigned call_flag(const struct store_call *call, size_t index, const char *const *words)
{
    for (unsigned place = 0; words[place]; place++)
        if (call_has_word(call, index, words[place]))
            return 1U << place;
    return 0;
}

bool call_ends_as_flush(const struct store_call *call, size_t index)
{
    bool has_mode = call_has_word(call, index, "sync") || call_has_word(call, index, "async");
    return call->count == index + has_mode;
}

bool call_fail_syntax(const struct store_call *call)
{
    return call_fail(call, "syntax error");
}

bool call_fail_arity(const struct store_call *call)
{
    reply_error(call->reply, "ERR " COMMAND_ARITY_ERROR, call_name(call));
    return false;
}

bool call_integer(const struct store_call *call, size_t index, int64_t *value)
{
    return call_at_least(call, index, INT64_MIN, value, NOT_AN_INTEGER);
}

bool call_double(const struct store_call *call, size_t index, double *value)
{
    return number_parse(call->arguments[index], value) || call_fail(call, NOT_A_FLOAT);
}

bool call_at_least(const struct store_call *call, size_t index, int64_t least, int64_t *value,
                   const char *error)
{
    return (slice_to_integer(call->arguments[index], value) == 0 && *value >= least) ||
           call_fail(call, error);
}

bool call_optional_count(const struct store_call *call, int64_t *value)
{
    if (call->count > 3)
        return call_fail_syntax(call);
    return call->count == 2 ||
           call_at_least(call, 2, 0, value, "value is out of range, must be positive");
}

bool call_signed_count(const struct store_call *call, size_t index, int64_t *value)
{
    return call_integer(call, index, value) &&
           (*value != INT64_MIN ||
            call_fail(call, "value is out of range, value must between -9223372036854775807 and "
                            "9223372036854775807"));
}

/* Returns NULL, or what is wrong. */
static const char *parse_timeout(struct slice argument, uint64_t *timeout_ms)
{
    long double seconds;
    if (!number_parse_long(argument, &seconds))
        return "timeout is not a float or out of range";
    long double milliseconds = ceill(seconds * 1000);
    if (milliseconds < 0)
        return "timeout is negative";
    if (milliseconds >= (long double)INT64_MAX)
        return "timeout is out of range";
    *timeout_ms = (uint64_t)milliseconds;
    return NULL;
}

bool call_check_timeout(const struct store_call *call, size_t index)
{
    uint64_t timeout_ms;
    const char *error = parse_timeout(call->arguments[index], &timeout_ms);
    return !error || call_fail(call, error);
}

bool timeout_is_last(const struct slice *arguments, size_t count, uint64_t *timeout_ms)
{
    return !parse_timeout(arguments[count - 1], timeout_ms);
}

bool timeout_is_first(const struct slice *arguments, size_t count UNUSED, uint64_t *timeout_ms)
{
    return !parse_timeout(arguments[1], timeout_ms);
}

struct span span_between(int64_t start, int64_t stop, uint64_t length)
{
    start = start < 0 ? MAX(start + (int64_t)length, 0) : start;
    stop = stop < 0 ? stop + (int64_t)length : MIN(stop, (int64_t)length - 1);
    return start > stop ? (struct span){0}
                        : (struct span){(uint64_t)start, (uint64_t)(stop - start + 1), false};
}

void length_command(struct store_call *call)
{
    const struct key *key = call_key_as(call, 1, call_variant(call));
    if (key)
        call_reply_count(call, key->record.length);
}

struct key *call_first_or_block(struct store_call *call, size_t first, size_t count,
                                enum key_type type, bool may_block)
{
    for (size_t i = first; i < first + count; i++) {
        keyspace_settle(call->keyspace);
        struct key *key = call_key_as(call, i, type);
        if (!key || key_exists(key))
            return key;
    }
    if (!may_block ||
        !call_block(call, (struct blocking){call->arguments + first, count, type, NULL}))
        reply_null_array(call->reply);
    return NULL;
}

struct key *call_take_key(const struct store_call *call, struct slice *reply, enum key_type type)
{
    struct key_name name = {.database = call->database};
    if (!reply_take_string(reply, &name.bytes) || name.bytes.size > KEY_MAX_NAME_SIZE)
        return NULL;
    struct key *key = keyspace_find(call->keyspace, name);
    return !key_exists(key) || key->record.type == type ? key : NULL;
}
