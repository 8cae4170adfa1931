/* The commands on strings. */
#include "server/commands/store/counter.h"
#include "server/commands/store/expiry.h"
#include "server/store/types/string.h"

/* In the order of their words. */
enum set_flag {
    SET_EX = 1 << 0,
    SET_PX = 1 << 1,
    SET_EXAT = 1 << 2,
    SET_PXAT = 1 << 3,
    SET_PERSIST = 1 << 4,
    SET_KEEPTTL = 1 << 5,
    SET_NX = 1 << 6,
    SET_XX = 1 << 7,
    SET_GET = 1 << 8,
};

#define SET_TIMES (SET_EX | SET_PX | SET_EXAT | SET_PXAT)
#define SET_LIFETIMES (SET_TIMES | SET_PERSIST | SET_KEEPTTL)

struct set_options {
    unsigned flags;
    size_t time_index;
};

static bool parse_options(const struct store_call *call, size_t first, unsigned allowed,
                          struct set_options *options)
{
    static const char *const words[] = {"ex",      "px", "exat", "pxat", "persist",
                                        "keepttl", "nx", "xx",   "get",  NULL};
    for (size_t i = first; i < call->count; i++) {
        unsigned flag = call_flag(call, i, words) & allowed;
        unsigned flags = options->flags |= flag;
        if (flag & SET_TIMES)
            options->time_index = ++i;
        if (flag == 0 || i == call->count || __builtin_popcount(flags & SET_LIFETIMES) > 1 ||
            (flags & SET_NX && flags & SET_XX))
            return call_fail_syntax(call);
    }
    return true;
}

static bool parse_time(const struct store_call *call, struct set_options options,
                       int64_t *expires_ms)
{
    unsigned form = (options.flags & (SET_PX | SET_PXAT) ? TIME_IN_MILLISECONDS : 0) |
                    (options.flags & (SET_EXAT | SET_PXAT) ? TIME_SINCE_1970 : 0);
    return !(options.flags & SET_TIMES) ||
           expiry_parse(call, options.time_index, form, 1, expires_ms);
}

/* Any other type is a null. Returns whether there was room. */
static bool reply_with_string(struct store_call *call, struct key *key)
{
    if (key->record.type != TYPE_STRING)
        reply_null(call->reply);
    else if (call_has_room(call, key->record.length))
        reply_bulk(call->reply, string_get(key));
    return !call->shortage;
}

static void get_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_STRING);
    if (key)
        reply_with_string(call, key);
}

static void getdel_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_STRING);
    if (key && reply_with_string(call, key))
        key_delete(key);
}

static void getex_command(struct store_call *call)
{
    struct set_options options = {0};
    int64_t expires_ms = 0;
    if (!parse_options(call, 2, SET_TIMES | SET_PERSIST, &options))
        return;
    struct key *key = call_key_as(call, 1, TYPE_STRING);
    if (!key || (key_exists(key) && !parse_time(call, options, &expires_ms)) ||
        (expires_ms != 0 && !call_may_rearrange(call)) || !reply_with_string(call, key) ||
        !key_exists(key))
        return;
    if (options.flags & SET_TIMES)
        expiry_set(key, expires_ms);
    else if (options.flags & SET_PERSIST && key->record.expires_ms != 0)
        key_set_expiry(key, 0);
}

static void mget_command(struct store_call *call)
{
    reply_array(call->reply, call->count - 1);
    for (size_t i = 1; i < call->count && reply_with_string(call, call_key(call, i)); i++)
        keyspace_settle(call->keyspace);
}

static void set(struct store_call *call, struct set_options options, struct slice value)
{
    int64_t expires_ms = 0;
    bool gets = options.flags & SET_GET;
    if (!parse_time(call, options, &expires_ms))
        return;
    struct key *key = gets ? call_key_as(call, 1, TYPE_STRING) : call_key(call, 1);
    if (!key || (gets && !reply_with_string(call, key)))
        return;
    if (options.flags & (key_exists(key) ? SET_NX : SET_XX)) {
        if (!gets)
            reply_null(call->reply);
        return;
    }
    string_set(key, value,
               options.flags & SET_KEEPTTL && key_exists(key) ? key->record.expires_ms : 0);
    if (options.flags & SET_TIMES)
        expiry_set(key, expires_ms);
    if (!gets)
        call_reply_ok(call);
}

/* The variant is the flags that the command stands for. */
static void set_command(struct store_call *call)
{
    struct set_options options = {.flags = call_variant(call)};
    if (parse_options(call, 3, ~(unsigned)SET_PERSIST, &options))
        set(call, options, call->arguments[2]);
}

static void setex_command(struct store_call *call)
{
    set(call, (struct set_options){call_variant(call), 2}, call->arguments[3]);
}

static void setnx_command(struct store_call *call)
{
    struct key *key = call_key(call, 1);
    reply_integer(call->reply, !key_exists(key));
    if (!key_exists(key))
        string_set(key, call->arguments[2], 0);
}

static void mset_command(struct store_call *call)
{
    if (call->count % 2 == 0) {
        call_fail_arity(call);
        return;
    }
    if (!call_may_change_keys(call, call->count / 2))
        return;
    for (size_t i = 1; i < call->count; i += 2) {
        keyspace_settle(call->keyspace);
        string_set(call_key(call, i), call->arguments[i + 1], 0);
    }
    call_reply_ok(call);
}

static void set_sum(struct key *key, struct slice sum)
{
    if (sum.data)
        string_set(key, sum, key_exists(key) ? key->record.expires_ms : 0);
}

/* The variant is whether it subtracts. */
static void incr_command(struct store_call *call)
{
    struct long_double_text text;
    int64_t change = 1;
    if (call->count == 3 && !call_integer(call, 2, &change))
        return;
    if (call_variant(call) && __builtin_sub_overflow(0, change, &change)) {
        call_fail(call, "decrement would overflow");
        return;
    }
    struct key *key = call_key_as(call, 1, TYPE_STRING);
    if (!key)
        return;
    struct slice old = string_get(key);
    set_sum(key, counter_add(call, key_exists(key) ? &old : NULL, change, NOT_AN_INTEGER, &text));
}

static void incrbyfloat_command(struct store_call *call)
{
    struct long_double_text text;
    long double change;
    struct key *key = call_key_as(call, 1, TYPE_STRING);
    if (!key || !(number_parse_long(call->arguments[2], &change) || call_fail(call, NOT_A_FLOAT)))
        return;
    struct slice old = string_get(key);
    set_sum(key,
            counter_add_float(call, key_exists(key) ? &old : NULL, change, NOT_A_FLOAT, &text));
}

#define TIME_SYNTAX "EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds"

// clang-format off
const struct command strings_commands[] = {
    {"get", 2, STORE(get_command, STORE_READS), ON_KEY("string", "key", "Gives a string.")},
    {"getdel", 2, STORE(getdel_command, STORE_DRAINS),
     ON_KEY("string", "key", "Gives a string, and deletes it.")},
    {"getex", -2, STORE(getex_command, 0),
     ON_KEY("string", "key [" TIME_SYNTAX "|PERSIST]", "Gives a string, and changes its expiry.")},
    {"mget", -2, STORE(mget_command, STORE_READS),
     ON_KEYS(1, -1, "string", "key...", "Gives several strings.")},
    {"strlen", 2, STORE_AS(length_command, STORE_READS, TYPE_STRING),
     ON_KEY("string", "key", "Counts a string's bytes.")},
    {"set", -3, STORE(set_command, STORE_GROWS),
     ON_KEY("string", "key value [NX|XX] [GET] [" TIME_SYNTAX "|KEEPTTL]", "Stores a string.")},
    {"getset", 3, STORE_AS(set_command, STORE_GROWS, SET_GET),
     ON_KEY("string", "key value", "Is SET with GET.")},
    {"setex", 4, STORE_AS(setex_command, STORE_GROWS, SET_EX),
     ON_KEY("string", "key seconds value", "Is SET with EX.")},
    {"psetex", 4, STORE_AS(setex_command, STORE_GROWS, SET_PX),
     ON_KEY("string", "key milliseconds value", "Is SET with PX.")},
    {"setnx", 3, STORE(setnx_command, STORE_GROWS),
     ON_KEY("string", "key value", "Stores a string unless the key exists.")},
    {"mset", -3, STORE(mset_command, STORE_GROWS), .names = {1, -1, .has_values = true},
     .right = RIGHT_QUEUE, DOC("string", "key value [key value ...]", "Stores several strings.")},
    {"incr", 2, STORE_AS(incr_command, STORE_GROWS, false), ON_KEY("string", "key", "Adds one.")},
    {"decr", 2, STORE_AS(incr_command, STORE_GROWS, true),
     ON_KEY("string", "key", "Subtracts one.")},
    {"incrby", 3, STORE_AS(incr_command, STORE_GROWS, false),
     ON_KEY("string", "key increment", "Adds an integer.")},
    {"decrby", 3, STORE_AS(incr_command, STORE_GROWS, true),
     ON_KEY("string", "key decrement", "Subtracts an integer.")},
    {"incrbyfloat", 3, STORE(incrbyfloat_command, STORE_GROWS),
     ON_KEY("string", "key increment", "Adds any number.")},
    {0},
};
// clang-format on
