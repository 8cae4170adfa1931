/* The commands on sets. */
#include "server/commands/store/dicts.h"
#include "server/store/types/dict.h"

static void sadd_command(struct store_call *call)
{
    struct key *key = call_key_to_edit(call, 1, TYPE_SET, call->count - 2);
    uint64_t count = 0;
    if (!key)
        return;
    for (size_t i = 2; i < call->count; i++)
        count += dict_key_put(key, TYPE_SET, call->arguments[i], SLICE(""));
    call_reply_count(call, count);
}

static void smismember_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_SET);
    if (!key)
        return;
    reply_array(call->reply, call->count - 2);
    for (size_t i = 2; i < call->count; i++)
        reply_integer(call->reply, dict_get(tree_of(key, DICT_ROOT), call->arguments[i], NULL));
}

static void smembers_command(struct store_call *call)
{
    struct key *key = call_key_as(call, 1, TYPE_SET);
    if (!key)
        return;
    reply_set(call->reply, key->record.length);
    dict_write_span(&(struct listing){call, .has_names = true}, key, SPAN_ALL);
}

static void remove_replied(const struct store_call *call, struct key *key, uint64_t count)
{
    struct slice reply = buffer_slice(call->reply.out), member;
    slice_take(&reply, call->reply_start);
    if (count == key->record.length)
        key_delete(key);
    while (key_exists(key) && reply_take_string(&reply, &member))
        dict_key_remove(key, member);
}

static void spop_command(struct store_call *call)
{
    int64_t wanted = 1;
    if (!call_optional_count(call, &wanted))
        return;
    struct key *key = call_key_to_edit(call, 1, TYPE_SET, (uint64_t)wanted);
    if (!key)
        return;
    uint64_t count = MIN((uint64_t)wanted, key->record.length);
    if (call->count == 3)
        reply_set(call->reply, count);
    else if (count == 0)
        reply_null(call->reply);
    if (sample_distinct(&(struct listing){call, .has_names = true}, key, count, dict_write_span) &&
        !call->shortage)
        remove_replied(call, key, count);
}

// clang-format off
const struct command sets_commands[] = {
    {"sadd", -3, STORE(sadd_command, STORE_GROWS), ON_KEY("set", "key member...", "Adds members.")},
    {"srem", -3, STORE_AS(dict_remove_command, STORE_DRAINS, TYPE_SET),
     ON_KEY("set", "key member...", "Removes members.")},
    {"scard", 2, STORE_AS(length_command, STORE_READS, TYPE_SET),
     ON_KEY("set", "key", "Counts the members.")},
    {"sismember", 3, STORE_AS(dict_exists_command, STORE_READS, TYPE_SET),
     ON_KEY("set", "key member", "Tells whether it is a member.")},
    {"smismember", -3, STORE(smismember_command, STORE_READS),
     ON_KEY("set", "key member...", "Tells which of them are members.")},
    {"smembers", 2, STORE(smembers_command, STORE_READS), ON_KEY("set", "key", "Gives all members.")},
    {"spop", -2, STORE(spop_command, STORE_DRAINS),
     ON_KEY("set", "key [count]", "Takes members at random.")},
    {"srandmember", -2, STORE_AS(dict_sample_command, STORE_READS, TYPE_SET),
     ON_KEY("set", "key [count]", "Gives members at random.")},
    {"sscan", -3, STORE_AS(dict_scan_command, STORE_READS, TYPE_SET),
     ON_KEY("set", "key cursor [MATCH pattern] [COUNT count]", "Gives the members, a few at a time.")},
    {0},
};
// clang-format on
