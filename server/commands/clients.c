/* CLIENT INFO, LIST and KILL. The last two are calls on this node's workers. */
#include "server/client_description.h"
#include "server/client_filter.h"
#include "server/commands/handlers.h"
#include "server/node.h"

void client_info_command(const struct invocation *call)
{
    struct buffer line = {0};
    client_describe(call->client, &line);
    reply_text(client_reply(call->client), buffer_slice(&line));
    buffer_fini(&line);
}

static void call_workers(const struct invocation *call, enum function function,
                         const struct buffer *filter, call_reply *reply)
{
    struct batcher *batcher = &call->client->worker->batcher;
    batcher_add(batcher,
                &(struct record){.function = (uint8_t)function, .body = buffer_slice(filter)});
    batcher_await(batcher, call->client, reply);
}

static bool add_type(const struct invocation *call, struct buffer *filter, struct slice name)
{
    static const struct {
        const char *name;
        enum client_type type;
    } types[] = {{"normal", CLIENT_NORMAL},
                 {"pubsub", CLIENT_PUBSUB},
                 {"master", CLIENT_REPLICATION},
                 {"replica", CLIENT_REPLICATION},
                 {"slave", CLIENT_REPLICATION}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (slice_is_word(name, types[i].name)) {
            client_filter_add(filter, CLIENT_HAS_TYPE, types[i].type, SLICE(""));
            return true;
        }
    }
    reply_error(client_reply(call->client), "ERR Unknown client type '%.*s'", SHOWN(name));
    return false;
}

/* Returns false if one of them is no integer or is below `least`. */
static bool add_ids(struct buffer *filter, const struct slice *texts, size_t count, int64_t least)
{
    struct buffer ids = {0};
    int64_t id;
    size_t taken = 0;
    for (; taken < count && slice_to_integer(texts[taken], &id) == 0 && id >= least; taken++)
        encode_u64(&ids, (uint64_t)id);
    client_filter_add(filter, CLIENT_HAS_ID, 0, buffer_slice(&ids));
    buffer_fini(&ids);
    return taken == count;
}

static bool parse_list_filter(const struct invocation *call, struct buffer *filter)
{
    if (call->count == 4 && slice_is_word(call->arguments[2], "type"))
        return add_type(call, filter, call->arguments[3]);
    if (call->count > 3 && slice_is_word(call->arguments[2], "id"))
        return add_ids(filter, call->arguments + 3, call->count - 3, INT64_MIN) ||
               command_fail(call, "Invalid client ID");
    return call->count == 2 || command_fail(call, "syntax error");
}

static void reply_list(struct reply reply, const struct call_result *result)
{
    if (!batcher_check_listing(reply, result))
        return;
    struct buffer lines = {0};
    struct slice line;
    for (struct slice names = buffer_slice(&result->tally->names);
         tally_next_name(&names, result->first, &line);)
        buffer_append(&lines, line);
    reply_text(reply, buffer_slice(&lines));
    buffer_fini(&lines);
}

void client_list_command(const struct invocation *call)
{
    struct buffer filter = {0};
    if (parse_list_filter(call, &filter))
        call_workers(call, FUNCTION_LIST_CLIENTS, &filter, reply_list);
    buffer_fini(&filter);
}

static bool add_max_age(const struct invocation *call, struct buffer *filter, struct slice text)
{
    int64_t seconds;
    if (slice_to_integer(text, &seconds) < 0)
        return command_fail(call, "maxage is not an integer or out of range");
    client_filter_add(filter, CLIENT_HAS_AGE_S, (uint64_t)seconds, SLICE(""));
    return seconds > 0 || command_fail(call, "maxage should be greater than 0");
}

static bool add_user(const struct invocation *call, struct buffer *filter, struct slice name)
{
    struct user *user = access_find(call->client->worker->node->access, name);
    if (!user) {
        reply_error(client_reply(call->client), "ERR No such user '%.*s'", SHOWN(name));
        return false;
    }
    user_unref(user);
    client_filter_add(filter, CLIENT_HAS_USER, 0, name);
    return true;
}

static bool add_kill_option(const struct invocation *call, struct buffer *filter,
                            struct slice option, struct slice value, bool *skips_caller)
{
    if (slice_is_word(option, "id"))
        return add_ids(filter, &value, 1, 1) ||
               command_fail(call, "client-id should be greater than 0");
    if (slice_is_word(option, "type"))
        return add_type(call, filter, value);
    if (slice_is_word(option, "maxage"))
        return add_max_age(call, filter, value);
    if (slice_is_word(option, "user"))
        return add_user(call, filter, value);
    if (slice_is_word(option, "skipme")) {
        *skips_caller = slice_is_word(value, "yes");
        return *skips_caller || slice_is_word(value, "no") || command_fail(call, "syntax error");
    }
    bool is_remote = slice_is_word(option, "addr");
    client_filter_add(filter, is_remote ? CLIENT_HAS_REMOTE : CLIENT_HAS_LOCAL, 0, value);
    return is_remote || slice_is_word(option, "laddr") || command_fail(call, "syntax error");
}

static bool parse_kill_filter(const struct invocation *call, struct buffer *filter)
{
    bool skips_caller = true;
    for (size_t i = 2; i < call->count; i += 2) {
        if (i + 1 == call->count)
            return command_fail(call, "syntax error");
        if (!add_kill_option(call, filter, call->arguments[i], call->arguments[i + 1],
                             &skips_caller))
            return false;
    }
    if (skips_caller)
        client_filter_add(filter, CLIENT_HAS_OTHER_ID, call->client->id, SLICE(""));
    return true;
}

static void reply_killed_one(struct reply reply, const struct call_result *result)
{
    if (tally_counts(result->tally)[result->first] > 0)
        reply_status(reply, "OK");
    else
        reply_error(reply, "ERR No such client");
}

void client_kill_command(const struct invocation *call)
{
    struct buffer filter = {0};
    if (call->count == 3) {
        client_filter_add(&filter, CLIENT_HAS_REMOTE, 0, call->arguments[2]);
        call_workers(call, FUNCTION_KILL_CLIENTS, &filter, reply_killed_one);
    } else if (parse_kill_filter(call, &filter)) {
        call_workers(call, FUNCTION_KILL_CLIENTS, &filter, batcher_reply_counts);
    }
    buffer_fini(&filter);
}
