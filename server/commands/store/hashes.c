/* The commands on hashes. */
#include <math.h>

#include "server/commands/store/counter.h"
#include "server/commands/store/dicts.h"
#include "server/store/types/dict.h"

enum parts {
    FIELDS = 1 << 0,
    VALUES = 1 << 1,
};

static bool get_field(const struct key *key, struct slice field, struct slice *value)
{
    return dict_get(tree_of(key, DICT_ROOT), field, value);
}

/* The variant is whether it replies OK. */
static void hset_command(struct store_call *call)
{
    uint64_t count = 0;
    if (call->count % 2 == 1) {
        call_fail_arity(call);
        return;
    }
    struct key *key = call_key_to_edit(call, 1, TYPE_HASH, call->count / 2 - 1);
    if (!key)
        return;
    for (size_t i = 2; i < call->count; i += 2)
        count += dict_key_put(key, TYPE_HASH, call->arguments[i], call->arguments[i + 1]);
    if (call_variant(call))
        call_reply_ok(call);
    else
        call_reply_count(call, count);
}

static void hsetnx_command(struct store_call *call)
{
    struct key *key = call_key_to_edit(call, 1, TYPE_HASH, 1);
    if (key)
        reply_integer(call->reply,
                      !get_field(key, call->arguments[2], NULL) &&
                          dict_key_put(key, TYPE_HASH, call->arguments[2], call->arguments[3]));
}

/* Returns whether it had one, and there was room. */
static bool reply_with_value(struct store_call *call, const struct key *key, size_t index)
{
    struct slice value;
    if (get_field(key, call->arguments[index], &value))
        return call_reply_bulk(call, value);
    reply_null(call->reply);
    return false;
}

static void hget_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_HASH);
    if (key)
        reply_with_value(call, key, 2);
}

static void reply_with_values(struct store_call *call, const struct key *key, size_t first)
{
    reply_array(call->reply, call->count - first);
    for (size_t i = first; i < call->count && !call->shortage; i++)
        reply_with_value(call, key, i);
}

static void hmget_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_HASH);
    if (key)
        reply_with_values(call, key, 2);
}

static bool check_fields(const struct store_call *call)
{
    int64_t count;
    if (!call_has_word(call, 2, "fields"))
        return call_fail(call, "Mandatory argument FIELDS is missing or not at the right position");
    return call_at_least(call, 3, 1, &count, "Number of fields must be a positive integer") &&
           ((uint64_t)count == call->count - 4 ||
            call_fail(call, "The `numfields` parameter must match the number of arguments"));
}

/* A field that is named twice is gone the second time, so the first pass only looks for room. */
static void hgetdel_command(struct store_call *call)
{
    struct key *key = call_key_to_edit(call, 1, TYPE_HASH, call->count - 4);
    if (!key || !check_fields(call))
        return;
    reply_with_values(call, key, 4);
    if (call->shortage)
        return;
    call->reply.out->size = call->reply_start;
    reply_array(call->reply, call->count - 4);
    for (size_t i = 4; i < call->count; i++) {
        struct slice value;
        if (get_field(key, call->arguments[i], &value))
            reply_bulk(call->reply, value);
        else
            reply_null(call->reply);
        dict_key_remove(key, call->arguments[i]);
    }
}

static void hstrlen_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_HASH);
    struct slice value;
    if (key)
        call_reply_count(call, get_field(key, call->arguments[2], &value) ? value.size : 0);
}

/* The variant is the parts that it gives. */
static void hgetall_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_HASH);
    unsigned parts = call_variant(call);
    if (!key)
        return;
    (parts == (FIELDS | VALUES) ? reply_map : reply_array)(call->reply, key->record.length);
    dict_write_span(&(struct listing){call, parts & FIELDS, parts & VALUES, false}, key, SPAN_ALL);
}

static void set_sum(const struct store_call *call, struct key *key, struct slice sum)
{
    if (sum.data)
        dict_key_put(key, TYPE_HASH, call->arguments[2], sum);
}

static void hincrby_command(struct store_call *call)
{
    struct long_double_text text;
    struct slice old;
    int64_t change;
    struct key *key =
        call_integer(call, 3, &change) ? call_key_to_edit(call, 1, TYPE_HASH, 1) : NULL;
    if (key)
        set_sum(call, key,
                counter_add(call, get_field(key, call->arguments[2], &old) ? &old : NULL, change,
                            "hash value is not an integer", &text));
}

static void hincrbyfloat_command(struct store_call *call)
{
    struct long_double_text text;
    struct slice old;
    long double change;
    struct key *key;
    if (!number_parse_long(call->arguments[3], &change))
        call_fail(call, NOT_A_FLOAT);
    else if (isinf(change))
        call_fail(call, "value is NaN or Infinity");
    else if ((key = call_key_to_edit(call, 1, TYPE_HASH, 1)))
        set_sum(call, key,
                counter_add_float(call, get_field(key, call->arguments[2], &old) ? &old : NULL,
                                  change, "hash value is not a float", &text));
}

// clang-format off
const struct command hashes_commands[] = {
    {"hset", -4, STORE_AS(hset_command, STORE_GROWS, false),
     ON_KEY("hash", "key field value [field value ...]", "Sets fields.")},
    {"hmset", -4, STORE_AS(hset_command, STORE_GROWS, true),
     ON_KEY("hash", "key field value [field value ...]", "Is HSET, and replies OK.")},
    {"hsetnx", 4, STORE(hsetnx_command, STORE_GROWS),
     ON_KEY("hash", "key field value", "Sets a field unless it exists.")},
    {"hget", 3, STORE(hget_command, STORE_READS), ON_KEY("hash", "key field", "Gives a value.")},
    {"hmget", -3, STORE(hmget_command, STORE_READS),
     ON_KEY("hash", "key field...", "Gives several values.")},
    {"hgetdel", -5, STORE(hgetdel_command, STORE_DRAINS),
     ON_KEY("hash", "key FIELDS numfields field...", "Gives values, and removes their fields.")},
    {"hdel", -3, STORE_AS(dict_remove_command, STORE_DRAINS, TYPE_HASH),
     ON_KEY("hash", "key field...", "Removes fields.")},
    {"hlen", 2, STORE_AS(length_command, STORE_READS, TYPE_HASH),
     ON_KEY("hash", "key", "Counts the fields.")},
    {"hstrlen", 3, STORE(hstrlen_command, STORE_READS),
     ON_KEY("hash", "key field", "Counts a value's bytes.")},
    {"hexists", 3, STORE_AS(dict_exists_command, STORE_READS, TYPE_HASH),
     ON_KEY("hash", "key field", "Tells whether a field exists.")},
    {"hkeys", 2, STORE_AS(hgetall_command, STORE_READS, FIELDS),
     ON_KEY("hash", "key", "Gives all fields.")},
    {"hvals", 2, STORE_AS(hgetall_command, STORE_READS, VALUES),
     ON_KEY("hash", "key", "Gives all values.")},
    {"hgetall", 2, STORE_AS(hgetall_command, STORE_READS, FIELDS | VALUES),
     ON_KEY("hash", "key", "Gives all fields and values.")},
    {"hincrby", 4, STORE(hincrby_command, STORE_GROWS),
     ON_KEY("hash", "key field increment", "Adds an integer to a value.")},
    {"hincrbyfloat", 4, STORE(hincrbyfloat_command, STORE_GROWS),
     ON_KEY("hash", "key field increment", "Adds any number to a value.")},
    {"hrandfield", -2, STORE_AS(dict_sample_command, STORE_READS, TYPE_HASH),
     ON_KEY("hash", "key [count] [WITHVALUES]", "Gives fields at random.")},
    {"hscan", -3, STORE_AS(dict_scan_command, STORE_READS, TYPE_HASH),
     ON_KEY("hash", "key cursor [MATCH pattern] [COUNT count] [NOVALUES]",
            "Gives the fields, a few at a time.")},
    {0},
};
// clang-format on
