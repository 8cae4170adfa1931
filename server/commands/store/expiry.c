#include "server/commands/store/expiry.h"

enum condition {
    IF_NONE = 1 << 0,
    IF_ANY = 1 << 1,
    IF_LATER = 1 << 2,
    IF_SOONER = 1 << 3,
};

static int64_t unit_of(unsigned form)
{
    return form & TIME_IN_MILLISECONDS ? 1 : 1000;
}

static int64_t origin_of(const struct store_call *call, unsigned form)
{
    return form & TIME_SINCE_1970 ? 0 : call->keyspace->now_ms;
}

bool expiry_parse(const struct store_call *call, size_t index, unsigned form, int64_t least,
                  int64_t *expires_ms)
{
    int64_t time;
    if (!call_integer(call, index, &time))
        return false;
    if (time >= least && !__builtin_mul_overflow(time, unit_of(form), &time) &&
        !__builtin_add_overflow(time, origin_of(call, form), expires_ms))
        return true;
    reply_error(call->reply, "ERR invalid expire time in '%s' command", call_name(call));
    return false;
}

void expiry_set(struct key *key, int64_t expires_ms)
{
    if (expires_ms <= key->keyspace->now_ms)
        key_delete(key);
    else
        key_set_expiry(key, expires_ms);
}

static bool parse_conditions(const struct store_call *call, unsigned *conditions)
{
    static const char *const words[] = {"nx", "xx", "gt", "lt", NULL};
    for (size_t i = 3; i < call->count; i++) {
        unsigned condition = call_flag(call, i, words);
        if (condition == 0) {
            reply_error(call->reply, "ERR Unsupported option %.*s", SHOWN(call->arguments[i]));
            return false;
        }
        *conditions |= condition;
    }
    if (*conditions & IF_NONE && *conditions != IF_NONE)
        return call_fail(call, "NX and XX, GT or LT options at the same time are not compatible");
    return !(*conditions & IF_LATER && *conditions & IF_SOONER) ||
           call_fail(call, "GT and LT options at the same time are not compatible");
}

static unsigned conditions_met(int64_t old_ms, int64_t new_ms)
{
    if (old_ms == 0)
        return IF_NONE | IF_SOONER;
    return IF_ANY | (new_ms > old_ms ? IF_LATER : 0) | (new_ms < old_ms ? IF_SOONER : 0);
}

static void expire_command(struct store_call *call)
{
    unsigned conditions = 0;
    int64_t expires_ms;
    if (!parse_conditions(call, &conditions) ||
        !expiry_parse(call, 2, call_variant(call), INT64_MIN, &expires_ms))
        return;
    struct key *key = call_key(call, 1);
    if (!key_exists(key) || conditions & ~conditions_met(key->record.expires_ms, expires_ms)) {
        reply_integer(call->reply, 0);
    } else if (expires_ms <= call->keyspace->now_ms || call_may_rearrange(call)) {
        expiry_set(key, expires_ms);
        reply_integer(call->reply, 1);
    }
}

static void ttl_command(struct store_call *call)
{
    const struct key *key = call_key(call, 1);
    uint64_t unit = (uint64_t)unit_of(call_variant(call));
    if (!key_exists(key) || key->record.expires_ms == 0)
        reply_integer(call->reply, key_exists(key) ? -1 : -2);
    else
        call_reply_count(
            call,
            ((uint64_t)(key->record.expires_ms - origin_of(call, call_variant(call))) + unit / 2) /
                unit);
}

static void persist_command(struct store_call *call)
{
    struct key *key = call_key(call, 1);
    bool expires = key_exists(key) && key->record.expires_ms != 0;
    if (expires)
        key_set_expiry(key, 0);
    reply_integer(call->reply, expires);
}

#define UNIX_MILLISECONDS (TIME_IN_MILLISECONDS | TIME_SINCE_1970)

// clang-format off
const struct command expiry_commands[] = {
    {"expire", -3, STORE_AS(expire_command, 0, TIME_IN_SECONDS),
     ON_KEY("generic", "key seconds [NX|XX|GT|LT]", "Has a key deleted after a while.")},
    {"pexpire", -3, STORE_AS(expire_command, 0, TIME_IN_MILLISECONDS),
     ON_KEY("generic", "key milliseconds [NX|XX|GT|LT]", "Has a key deleted after a while.")},
    {"expireat", -3, STORE_AS(expire_command, 0, TIME_SINCE_1970),
     ON_KEY("generic", "key unix-seconds [NX|XX|GT|LT]", "Has a key deleted at a time.")},
    {"pexpireat", -3, STORE_AS(expire_command, 0, UNIX_MILLISECONDS),
     ON_KEY("generic", "key unix-milliseconds [NX|XX|GT|LT]", "Has a key deleted at a time.")},
    {"ttl", 2, STORE_AS(ttl_command, STORE_READS, TIME_IN_SECONDS),
     ON_KEY("generic", "key", "Gives the seconds that a key has left.")},
    {"pttl", 2, STORE_AS(ttl_command, STORE_READS, TIME_IN_MILLISECONDS),
     ON_KEY("generic", "key", "Gives the milliseconds that a key has left.")},
    {"expiretime", 2, STORE_AS(ttl_command, STORE_READS, TIME_SINCE_1970),
     ON_KEY("generic", "key", "Gives when a key expires, in seconds.")},
    {"pexpiretime", 2, STORE_AS(ttl_command, STORE_READS, UNIX_MILLISECONDS),
     ON_KEY("generic", "key", "Gives when a key expires, in milliseconds.")},
    {"persist", 2, STORE(persist_command, 0), ON_KEY("generic", "key", "Keeps a key for ever.")},
    {0},
};
// clang-format on
