#include "server/commands/client.h"

#include "server/commands/catalog.h"
#include "server/commands/client_description.h"
#include "server/commands/client_filter.h"
#include "server/commands/label.h"
#include "server/commands/pipeline.h"

/* Describing a client takes system calls, and as long as searching this many names. */
#define NAMES_PER_CLIENT 32

/* A record's body is a client filter. Ids are unique in the cluster. */
enum client_function {
    CLIENTS_LIST = FUNCTIONS_OF_CLIENTS,
    CLIENTS_KILL,
    CLIENTS_TIME_OUT,
    CLIENTS_INTERRUPT,
};

static bool is_picked(const struct client *client, const struct record *record)
{
    return client_is_live(client) && client_filter_matches(record->body, client);
}

static uint32_t list_clients(void *clients, const struct record *record,
                             const struct batch_run *run)
{
    struct buffer line = {0};
    bool has_room = batch_result_may_list(run->result);
    LIST_FOR_EACH (link, &((struct client_set *)clients)->net.connections) {
        if (!has_room || !is_picked(client_of(link), record))
            continue;
        line.size = 0;
        client_describe(client_of(link), &line);
        has_room = batch_result_push_name(run->result, buffer_slice(&line));
        run->result->searched += NAMES_PER_CLIENT;
    }
    buffer_fini(&line);
    return 0;
}

static uint32_t kill_clients(void *clients, const struct record *record,
                             const struct batch_run *run UNUSED)
{
    uint32_t count = 0;
    LIST_FOR_EACH (link, &((struct client_set *)clients)->net.connections) {
        if (is_picked(client_of(link), record)) {
            client_finish(client_of(link));
            count++;
        }
    }
    return count;
}

static uint32_t unblock_clients(void *clients, const struct record *record,
                                const struct batch_run *run UNUSED)
{
    uint32_t count = 0;
    LIST_FOR_EACH (link, &((struct client_set *)clients)->net.connections)
        count += client_of(link)->is_blocked && is_picked(client_of(link), record) &&
                 pipeline_unblock(client_of(link), record->function == CLIENTS_INTERRUPT);
    return count;
}

void client_add_functions(struct function_table *table, struct client_set *clients)
{
    static const struct function functions[] = {
        {CLIENTS_LIST, FUNCTION_LISTS, .run = list_clients},
        {CLIENTS_KILL, 0, .run = kill_clients},
        {CLIENTS_TIME_OUT, 0, .run = unblock_clients},
        {CLIENTS_INTERRUPT, 0, .run = unblock_clients},
    };
    function_table_add(table, functions, COUNT_OF(functions), clients);
}

static void client_id_command(const struct invocation *invocation)
{
    reply_integer(command_reply(invocation), (int64_t)invocation->client->id);
}

static void client_setname_command(const struct invocation *invocation)
{
    if (!label_check_name(invocation, invocation->arguments[2]))
        return;
    label_set(&invocation->client->name, invocation->arguments[2]);
    command_reply_ok(invocation);
}

static void client_getname_command(const struct invocation *invocation)
{
    if (invocation->client->name)
        reply_string(command_reply(invocation), invocation->client->name);
    else
        reply_null(command_reply(invocation));
}

static void client_setinfo_command(const struct invocation *invocation)
{
    struct client *client = invocation->client;
    struct slice option = invocation->arguments[2];
    bool is_name = slice_is_word(option, "lib-name");
    if (!is_name && !slice_is_word(option, "lib-ver")) {
        reply_error(command_reply(invocation), "ERR Unrecognized option '%.*s'", SHOWN(option));
    } else if (label_check(invocation, option, invocation->arguments[3])) {
        label_set(is_name ? &client->library_name : &client->library_version,
                  invocation->arguments[3]);
        command_reply_ok(invocation);
    }
}

static void client_reply_command(const struct invocation *invocation)
{
    struct client *client = invocation->client;
    struct slice mode = invocation->arguments[2];
    if (slice_is_word(mode, "on")) {
        client->reply_mode = REPLIES_ON;
        command_reply_ok(invocation);
    } else if (slice_is_word(mode, "off")) {
        client->reply_mode = REPLIES_OFF;
    } else if (!slice_is_word(mode, "skip")) {
        command_fail_syntax(invocation);
    } else if (client->reply_mode != REPLIES_OFF) {
        client->reply_mode = REPLIES_SKIP_NEXT;
    }
}

static void client_info_command(const struct invocation *invocation)
{
    struct buffer line = {0};
    client_describe(invocation->client, &line);
    reply_text(command_reply(invocation), buffer_slice(&line));
    buffer_fini(&line);
}

static void call_workers(const struct invocation *invocation, enum client_function function,
                         const struct buffer *filter, call_reply *reply)
{
    struct batcher *batcher = invocation->services->batcher;
    batcher_add(batcher,
                &(struct record){.function = (uint8_t)function, .body = buffer_slice(filter)});
    batcher_await(batcher, invocation->client, reply);
}

static bool add_type(const struct invocation *invocation, struct buffer *filter, struct slice name)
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
    reply_error(command_reply(invocation), "ERR Unknown client type '%.*s'", SHOWN(name));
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

static bool parse_list_filter(const struct invocation *invocation, struct buffer *filter)
{
    if (invocation->count == 4 && slice_is_word(invocation->arguments[2], "type"))
        return add_type(invocation, filter, invocation->arguments[3]);
    if (invocation->count > 3 && slice_is_word(invocation->arguments[2], "id"))
        return add_ids(filter, invocation->arguments + 3, invocation->count - 3, INT64_MIN) ||
               command_fail(invocation, "Invalid client ID");
    return invocation->count == 2 || command_fail(invocation, "syntax error");
}

static void reply_list(struct reply reply, const struct call_result *call)
{
    if (!batcher_check_listing(reply, call))
        return;
    struct buffer lines = {0};
    struct slice line;
    for (struct slice names = buffer_slice(&call->result->names);
         batch_result_next_name(&names, call->first, &line);)
        buffer_append(&lines, line);
    reply_text(reply, buffer_slice(&lines));
    buffer_fini(&lines);
}

static void client_list_command(const struct invocation *invocation)
{
    struct buffer filter = {0};
    if (parse_list_filter(invocation, &filter))
        call_workers(invocation, CLIENTS_LIST, &filter, reply_list);
    buffer_fini(&filter);
}

static bool add_max_age(const struct invocation *invocation, struct buffer *filter,
                        struct slice text)
{
    int64_t seconds;
    if (slice_to_integer(text, &seconds) < 0)
        return command_fail(invocation, "maxage is not an integer or out of range");
    client_filter_add(filter, CLIENT_HAS_AGE_S, (uint64_t)seconds, SLICE(""));
    return seconds > 0 || command_fail(invocation, "maxage should be greater than 0");
}

static bool add_user(const struct invocation *invocation, struct buffer *filter, struct slice name)
{
    struct user *user = access_find(invocation->client->set->access, name);
    if (!user) {
        reply_error(command_reply(invocation), "ERR No such user '%.*s'", SHOWN(name));
        return false;
    }
    user_unref(user);
    client_filter_add(filter, CLIENT_HAS_USER, 0, name);
    return true;
}

static bool add_kill_option(const struct invocation *invocation, struct buffer *filter,
                            struct slice option, struct slice value, bool *skips_caller)
{
    if (slice_is_word(option, "id"))
        return add_ids(filter, &value, 1, 1) ||
               command_fail(invocation, "client-id should be greater than 0");
    if (slice_is_word(option, "type"))
        return add_type(invocation, filter, value);
    if (slice_is_word(option, "maxage"))
        return add_max_age(invocation, filter, value);
    if (slice_is_word(option, "user"))
        return add_user(invocation, filter, value);
    if (slice_is_word(option, "skipme")) {
        *skips_caller = slice_is_word(value, "yes");
        return *skips_caller || slice_is_word(value, "no") ||
               command_fail(invocation, "syntax error");
    }
    bool is_remote = slice_is_word(option, "addr");
    client_filter_add(filter, is_remote ? CLIENT_HAS_REMOTE : CLIENT_HAS_LOCAL, 0, value);
    return is_remote || slice_is_word(option, "laddr") || command_fail(invocation, "syntax error");
}

static bool parse_kill_filter(const struct invocation *invocation, struct buffer *filter)
{
    bool skips_caller = true;
    for (size_t i = 2; i < invocation->count; i += 2) {
        if (i + 1 == invocation->count)
            return command_fail(invocation, "syntax error");
        if (!add_kill_option(invocation, filter, invocation->arguments[i],
                             invocation->arguments[i + 1], &skips_caller))
            return false;
    }
    if (skips_caller)
        client_filter_add(filter, CLIENT_HAS_OTHER_ID, invocation->client->id, SLICE(""));
    return true;
}

static void reply_killed_one(struct reply reply, const struct call_result *call)
{
    if (batch_result_counts(call->result)[call->first] > 0)
        reply_status(reply, "OK");
    else
        reply_error(reply, "ERR No such client");
}

static void client_kill_command(const struct invocation *invocation)
{
    struct buffer filter = {0};
    if (invocation->count == 3) {
        client_filter_add(&filter, CLIENT_HAS_REMOTE, 0, invocation->arguments[2]);
        call_workers(invocation, CLIENTS_KILL, &filter, reply_killed_one);
    } else if (parse_kill_filter(invocation, &filter)) {
        call_workers(invocation, CLIENTS_KILL, &filter, batcher_reply_total);
    }
    buffer_fini(&filter);
}

static void client_unblock_command(const struct invocation *invocation)
{
    const struct slice *words = invocation->arguments;
    bool is_error = invocation->count == 4 && slice_is_word(words[3], "error");
    struct buffer filter = {0};
    if (invocation->count > 4)
        reply_error(
            command_reply(invocation),
            "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try CLIENT HELP.",
            SHOWN(words[1]));
    else if (invocation->count == 4 && !is_error && !slice_is_word(words[3], "timeout"))
        command_fail(invocation, "CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
    else if (!add_ids(&filter, words + 2, 1, INT64_MIN))
        command_fail(invocation, "value is not an integer or out of range");
    else
        call_workers(invocation, is_error ? CLIENTS_INTERRUPT : CLIENTS_TIME_OUT, &filter,
                     batcher_reply_total);
    buffer_fini(&filter);
}

// clang-format off
const struct command client_commands[] = {
    {"client", -2, NULL, COMMAND_PARENT,
     DOC("connection", "", "Asks about or changes connections.")},
    {"client|id", 2, client_id_command, 0, DOC("connection", "", "Gives the connection's id.")},
    {"client|setname", 3, client_setname_command, 0,
     DOC("connection", "name", "Names the connection.")},
    {"client|getname", 2, client_getname_command, 0,
     DOC("connection", "", "Gives the connection's name.")},
    {"client|setinfo", 4, client_setinfo_command, 0,
     DOC("connection", "LIB-NAME|LIB-VER value", "Says which library is connected.")},
    {"client|reply", 3, client_reply_command, 0,
     DOC("connection", "ON|OFF|SKIP", "Turns replies off or on.")},
    {"client|info", 2, client_info_command, COMMAND_REPORTS,
     DOC("connection", "", "Describes the connection.")},
    {"client|list", -2, client_list_command, COMMAND_CALLS | COMMAND_LISTS, .right = RIGHT_ADMIN,
     DOC("connection", "[TYPE NORMAL|PUBSUB] [ID id...]", "Describes every node's connections.")},
    {"client|kill", -3, client_kill_command, COMMAND_CALLS | COMMAND_LISTS, .right = RIGHT_ADMIN,
     DOC("connection", "[ip:port] [ID id] [TYPE NORMAL|PUBSUB] [USER username] [ADDR ip:port] "
         "[LADDR ip:port] [SKIPME YES|NO] [MAXAGE seconds]",
         "Closes connections to any node.")},
    {"client|unblock", -3, client_unblock_command, COMMAND_CALLS | COMMAND_LISTS,
     .right = RIGHT_ADMIN,
     DOC("connection", "id [TIMEOUT|ERROR]", "Ends the wait of a client on any node.")},
    {"client|help", 2, catalog_help_command, COMMAND_REPORTS,
     DOC("connection", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on
