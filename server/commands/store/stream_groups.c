#include "server/commands/store/stream_groups.h"

#include "server/commands/catalog.h"
#include "server/store/disk/store_space.h"

/* The records of a new group, consumer or pending entry, but for its name. */
#define NEW_COST 128
/* However full the store is, a group may have so much of consumers, and of pending entries. So one
 * that never acknowledges stops no other, and a new worker can take its entries over. */
#define ASSURED_SIZE (128 * KIB)

bool group_find_for_subcommand(const struct store_call *call, const struct key *key,
                               struct group *group)
{
    if (group_find(key, call->arguments[3], group))
        return true;
    reply_error(call->reply, "NOGROUP No such consumer group '%.*s' for key name '%.*s'",
                SHOWN(call->arguments[3]), SHOWN(call->arguments[2]));
    return false;
}

bool group_find_for(const struct store_call *call, size_t key_index, size_t group_index,
                    const char *context, struct group *group)
{
    const struct key *key = call_key_as(call, key_index, TYPE_STREAM);
    if (!key || group_find(key, call->arguments[group_index], group))
        return key != NULL;
    reply_error(call->reply, "NOGROUP No such key '%.*s' or consumer group '%.*s'%s",
                SHOWN(call->arguments[key_index]), SHOWN(call->arguments[group_index]), context);
    return false;
}

static bool check_name(const struct store_call *call, size_t index)
{
    if (call->arguments[index].size > GROUP_MAX_NAME_SIZE)
        reply_error(call->reply, "ERR a name is over the limit of %zu bytes", GROUP_MAX_NAME_SIZE);
    return call->arguments[index].size <= GROUP_MAX_NAME_SIZE;
}

bool group_may_add(struct store_call *call, struct tree tree, struct slice name)
{
    struct store_space *space = records_space(call->keyspace->records);
    size_t size = NEW_COST + name.size;
    int result = store_space_check_exceed(space, size);
    if (result < 0 && tree_count(tree) * size < ASSURED_SIZE)
        result = store_space_check_rewrite(space, 0);
    if (result < 0)
        call->shortage = call_explain_no_room(result);
    return result == 0;
}

bool group_admit_consumer(struct store_call *call, const struct group *group, size_t index)
{
    return consumer_find(group, call->arguments[index], &(struct consumer){0}) ||
           (check_name(call, index) &&
            group_may_add(call, group->consumers, call->arguments[index]));
}

bool call_fail_subcommand(const struct store_call *call, const char *parent)
{
    reply_error(call->reply,
                "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try %s HELP.",
                SHOWN(call->arguments[1]), parent);
    return false;
}

static bool has_at_most(const struct store_call *call, size_t count)
{
    return call->count <= count || call_fail_subcommand(call, "XGROUP");
}

struct start {
    bool may_make_stream;
    int64_t read_count;
};

static bool parse_start(const struct store_call *call, bool is_new, struct start *start)
{
    *start = (struct start){false, GROUP_UNKNOWN};
    for (size_t i = 5; i < call->count; i++) {
        if (is_new && call_has_word(call, i, "mkstream"))
            start->may_make_stream = true;
        else if (!call_has_word(call, i, "entriesread") || ++i == call->count)
            return call_fail_subcommand(call, "XGROUP");
        else if (!call_integer(call, i, &start->read_count))
            return false;
        else if (start->read_count < GROUP_UNKNOWN)
            return call_fail(call, "value for ENTRIESREAD must be positive or -1");
    }
    return true;
}

/* Returns NULL if it has replied. */
static struct key *find_stream(const struct store_call *call, bool may_be_missing)
{
    struct key *key = call_key_as(call, 2, TYPE_STREAM);
    if (!key || key_exists(key) || may_be_missing)
        return key;
    call_fail(call, "The XGROUP subcommand requires the key to exist. Note that for CREATE you may "
                    "want to use the MKSTREAM option to create an empty stream automatically.");
    return NULL;
}

static bool find_group(const struct store_call *call, struct group *group)
{
    const struct key *key = find_stream(call, false);
    return key && group_find_for_subcommand(call, key, group);
}

static void save_at(const struct store_call *call, struct group *group, struct stream_id id,
                    struct start start)
{
    group->last_id = id;
    group->read_count = MIN(start.read_count, (int64_t)stream_state(group->stream).added_count);
    group_save(group);
    call_reply_ok(call);
}

static void xgroup_create_command(struct store_call *call)
{
    struct start start;
    struct group group;
    struct key *key =
        parse_start(call, true, &start) ? find_stream(call, start.may_make_stream) : NULL;
    if (!key || !has_at_most(call, 8))
        return;
    struct stream_id id = stream_state(key).last_id;
    if (!call_has_word(call, 4, "$") && !stream_parse_id(call, 4, &id))
        return;
    if (group_find(key, call->arguments[3], &group)) {
        reply_error(call->reply, "BUSYGROUP Consumer Group name already exists");
    } else if (check_name(call, 3) && call_may_exceed(call, NEW_COST + call->arguments[3].size)) {
        if (!key_exists(key))
            key_create(key, TYPE_STREAM);
        group = group_new(key, call->arguments[3]);
        save_at(call, &group, id, start);
    }
}

static void xgroup_setid_command(struct store_call *call)
{
    struct start start;
    struct group group;
    if (!parse_start(call, false, &start) || !find_group(call, &group) || !has_at_most(call, 7))
        return;
    struct stream_id id = stream_state(group.stream).last_id;
    if (call_has_word(call, 4, "$") || stream_parse_any_id(call, 4, &id))
        save_at(call, &group, id, start);
}

static void xgroup_destroy_command(struct store_call *call)
{
    struct key *key = find_stream(call, false);
    struct group group;
    if (!key)
        return;
    bool exists = group_find(key, call->arguments[3], &group);
    if (exists) {
        group_destroy(&group);
        key_signal(key);
    }
    reply_integer(call->reply, exists);
}

static void xgroup_createconsumer_command(struct store_call *call)
{
    struct group group;
    if (!find_group(call, &group) || !group_admit_consumer(call, &group, 4))
        return;
    bool is_new = !consumer_find(&group, call->arguments[4], &(struct consumer){0});
    if (is_new)
        consumer_open(&group, call->arguments[4]);
    reply_integer(call->reply, is_new);
}

static void xgroup_delconsumer_command(struct store_call *call)
{
    struct group group;
    struct consumer consumer;
    if (!find_group(call, &group))
        return;
    bool exists = consumer_find(&group, call->arguments[4], &consumer);
    call_reply_count(call, exists ? tree_count(consumer.pending) : 0);
    if (exists)
        consumer_destroy(&group, &consumer);
}

#define ON_GROUP(syntax, summary) ON_KEYS(2, 2, "stream", "key group" syntax, summary)

// clang-format off
const struct command stream_groups_commands[] = {
    {"xgroup", -2, NULL, COMMAND_PARENT, DOC("stream", "", "Manages consumer groups.")},
    {"xgroup|create", -5, STORE(xgroup_create_command, 0),
     ON_GROUP(" id|$ [MKSTREAM] [ENTRIESREAD count]", "Makes a group.")},
    {"xgroup|setid", -5, STORE(xgroup_setid_command, 0),
     ON_GROUP(" id|$ [ENTRIESREAD count]", "Sets where a group reads on from.")},
    {"xgroup|destroy", 4, STORE(xgroup_destroy_command, 0), ON_GROUP("", "Deletes a group.")},
    {"xgroup|createconsumer", 5, STORE(xgroup_createconsumer_command, 0),
     ON_GROUP(" consumer", "Makes a consumer.")},
    {"xgroup|delconsumer", 5, STORE(xgroup_delconsumer_command, 0),
     ON_GROUP(" consumer", "Deletes a consumer, with its pending entries.")},
    {"xgroup|help", 2, catalog_help_command, COMMAND_REPORTS,
     DOC("stream", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on
