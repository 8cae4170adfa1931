#include <ctype.h>

#include "common/glob.h"
#include "server/commands/handlers.h"
#include "server/queue/message.h"

#define CALLS COMMAND_CALLS
#define PIPELINES (COMMAND_CALLS | COMMAND_PIPELINES)
#define SUBSCRIBED COMMAND_WHILE_SUBSCRIBED
#define ORDERS COMMAND_ORDERS
#define BLOCKS (COMMAND_ORDERS | COMMAND_BLOCKS)
#define PARENT COMMAND_PARENT
#define UNQUEUED COMMAND_UNQUEUED
#define REPORTS COMMAND_REPORTS
#define STRANGERS COMMAND_FOR_STRANGERS
#define NEEDS(right_) .right = RIGHT_##right_

#define DOES(operation_, end_) .operation = OPERATION_##operation_, .end = LIST_##end_
#define DOC(group_, syntax_, summary_) .group = (group_), .syntax = (syntax_), .summary = (summary_)
#define PUBSUB(syntax, summary) DOC("pubsub", syntax, summary)
#define LIST(syntax, summary) .right = RIGHT_QUEUE, DOC("list", syntax, summary)
#define SESSION(syntax, summary) DOC("connection", syntax, summary)
#define TRANSACTION(summary) DOC("transactions", "", summary)
#define SERVER(syntax, summary) DOC("server", syntax, summary)
#define HELP_SUMMARY "Lists the subcommands."

// clang-format off
static const struct command rows[] = {
    {"publish", 3, publish_command, PIPELINES, .names = {1, 1}, .kind = TOPIC_CHANNEL,
     NEEDS(PUBLISH),
     PUBSUB("channel message", "Sends a message to a channel's subscribers on every node.")},
    {"spublish", 3, publish_command, PIPELINES, .names = {1, 1}, .kind = TOPIC_SHARD,
     NEEDS(PUBLISH),
     PUBSUB("shardchannel message", "Sends a message to a shard channel's subscribers.")},
    {"subscribe", -2, subscribe_command, SUBSCRIBED, .names = {1, -1}, .kind = TOPIC_CHANNEL,
     NEEDS(SUBSCRIBE), PUBSUB("channel...", "Subscribes to channels.")},
    {"psubscribe", -2, subscribe_command, SUBSCRIBED, .names = {1, -1}, .kind = TOPIC_PATTERN,
     NEEDS(SUBSCRIBE), PUBSUB("pattern...", "Subscribes to the channels that match patterns.")},
    {"ssubscribe", -2, subscribe_command, SUBSCRIBED, .names = {1, -1}, .kind = TOPIC_SHARD,
     NEEDS(SUBSCRIBE), PUBSUB("shardchannel...", "Subscribes to shard channels.")},
    {"unsubscribe", -1, unsubscribe_command, SUBSCRIBED, .kind = TOPIC_CHANNEL,
     PUBSUB("[channel...]", "Leaves some channels, or all.")},
    {"punsubscribe", -1, unsubscribe_command, SUBSCRIBED, .kind = TOPIC_PATTERN,
     PUBSUB("[pattern...]", "Leaves some patterns, or all.")},
    {"sunsubscribe", -1, unsubscribe_command, SUBSCRIBED, .kind = TOPIC_SHARD,
     PUBSUB("[shardchannel...]", "Leaves some shard channels, or all.")},
    {"pubsub", -2, NULL, PARENT, PUBSUB("", "Asks about the whole cluster's subscriptions.")},
    {"pubsub|channels", -2, pubsub_channels_command, CALLS, .names = {2, 2}, .kind = TOPIC_CHANNEL,
     PUBSUB("[pattern]", "Lists the channels that have subscribers.")},
    {"pubsub|numsub", -2, pubsub_numsub_command, PIPELINES, .kind = TOPIC_CHANNEL,
     .names = {2, -1}, NEEDS(SUBSCRIBE),
     PUBSUB("[channel...]", "Counts each channel's subscribers.")},
    {"pubsub|numpat", 2, pubsub_numpat_command, CALLS, .kind = TOPIC_PATTERN,
     PUBSUB("", "Counts the distinct patterns that have subscribers.")},
    {"pubsub|shardchannels", -2, pubsub_channels_command, CALLS, .names = {2, 2},
     .kind = TOPIC_SHARD, PUBSUB("[pattern]", "Lists the shard channels that have subscribers.")},
    {"pubsub|shardnumsub", -2, pubsub_numsub_command, PIPELINES, .kind = TOPIC_SHARD,
     .names = {2, -1}, NEEDS(SUBSCRIBE),
     PUBSUB("[shardchannel...]", "Counts each shard channel's subscribers.")},
    {"pubsub|help", 2, help_command, REPORTS, PUBSUB("", HELP_SUMMARY)},

    {"lpush", -3, list_push_command, ORDERS, .names = {1, 1}, DOES(PUSH, LEFT),
     LIST("key element...", "Adds jobs at the left end.")},
    {"rpush", -3, list_push_command, ORDERS, .names = {1, 1}, DOES(PUSH, RIGHT),
     LIST("key element...", "Adds jobs at the right end.")},
    {"lpop", -2, list_pop_command, ORDERS, .names = {1, 1}, DOES(POP, LEFT),
     LIST("key [count]", "Takes jobs from the left end.")},
    {"rpop", -2, list_pop_command, ORDERS, .names = {1, 1}, DOES(POP, RIGHT),
     LIST("key [count]", "Takes jobs from the right end.")},
    {"blpop", -3, list_names_command, BLOCKS, .names = {1, -2}, DOES(POP_ANY, LEFT),
     LIST("key... timeout", "Waits for a job at the left end of any of the lists.")},
    {"brpop", -3, list_names_command, BLOCKS, .names = {1, -2}, DOES(POP_ANY, RIGHT),
     LIST("key... timeout", "Waits for a job at the right end of any of the lists.")},
    {"lmove", 5, list_move_command, ORDERS, .names = {1, 2},
     LIST("source destination LEFT|RIGHT LEFT|RIGHT", "Moves a job to another list.")},
    {"blmove", 6, list_move_command, BLOCKS, .names = {1, 2},
     LIST("source destination LEFT|RIGHT LEFT|RIGHT timeout", "Waits for a job, and moves it.")},
    {"rpoplpush", 3, list_rotate_command, ORDERS, .names = {1, 2},
     LIST("source destination", "Is LMOVE with RIGHT LEFT.")},
    {"brpoplpush", 4, list_rotate_command, BLOCKS, .names = {1, 2},
     LIST("source destination timeout", "Is BLMOVE with RIGHT LEFT.")},
    {"lrem", 4, list_remove_command, ORDERS, .names = {1, 1}, .operation = OPERATION_REMOVE,
     LIST("key count element", "Removes the jobs that equal an element.")},
    {"llen", 2, list_names_command, ORDERS, .names = {1, 1}, .operation = OPERATION_LENGTH,
     LIST("key", "Counts a list's jobs.")},
    {"lrange", 4, list_range_command, ORDERS, .names = {1, 1}, .operation = OPERATION_RANGE,
     LIST("key start stop", "Shows a part of a list.")},
    {"lindex", 3, list_range_command, ORDERS, .names = {1, 1}, .operation = OPERATION_INDEX,
     LIST("key index", "Shows one job.")},
    {"ltrim", 4, list_range_command, ORDERS, .names = {1, 1}, .operation = OPERATION_TRIM,
     LIST("key start stop", "Keeps only a part of a list.")},
    {"del", -2, list_names_command, ORDERS, .names = {1, -1}, .operation = OPERATION_DELETE,
     LIST("key...", "Deletes lists.")},
    {"exists", -2, list_names_command, ORDERS, .names = {1, -1}, .operation = OPERATION_EXISTS,
     LIST("key...", "Counts those of the lists that exist.")},
    {"type", 2, list_names_command, ORDERS, .names = {1, 1}, .operation = OPERATION_TYPE,
     LIST("key", "Replies list, or none.")},
    {"scan", -2, scan_command, ORDERS,
     LIST("cursor [MATCH pattern] [COUNT count] [TYPE type]", "Names the lists, a few at a time.")},

    {"multi", 1, multi_command, UNQUEUED, TRANSACTION("Starts a transaction.")},
    {"exec", 1, exec_command, UNQUEUED | CALLS, TRANSACTION("Runs the queued commands.")},
    {"discard", 1, discard_command, UNQUEUED, TRANSACTION("Drops the queued commands.")},

    {"ping", -1, ping_command, SUBSCRIBED, SESSION("[message]", "Replies PONG, or the message.")},
    {"echo", 2, echo_command, 0, SESSION("message", "Replies with the message.")},
    {"hello", -1, hello_command, STRANGERS,
     SESSION("[protover] [AUTH username password] [SETNAME name]", "Chooses RESP2 or RESP3.")},
    {"auth", -2, auth_command, STRANGERS, SESSION("[username] password", "Signs in.")},
    {"select", 2, select_command, 0, SESSION("index", "Chooses a database. Channels ignore it.")},
    {"quit", -1, quit_command, SUBSCRIBED | UNQUEUED | STRANGERS,
     SESSION("", "Closes the connection.")},
    {"reset", 1, reset_command, SUBSCRIBED | UNQUEUED | STRANGERS,
     SESSION("", "Makes the connection as new.")},
    {"client", -2, NULL, PARENT, SESSION("", "Asks about or changes this node's connections.")},
    {"client|id", 2, client_id_command, 0, SESSION("", "Gives the connection's id.")},
    {"client|setname", 3, client_setname_command, 0, SESSION("name", "Names the connection.")},
    {"client|getname", 2, client_getname_command, 0, SESSION("", "Gives the connection's name.")},
    {"client|setinfo", 4, client_setinfo_command, 0,
     SESSION("LIB-NAME|LIB-VER value", "Says which library is connected.")},
    {"client|reply", 3, client_reply_command, 0, SESSION("ON|OFF|SKIP", "Turns replies off or on.")},
    {"client|info", 2, client_info_command, REPORTS, SESSION("", "Describes the connection.")},
    {"client|list", -2, client_list_command, CALLS, NEEDS(ADMIN),
     SESSION("[TYPE NORMAL|PUBSUB] [ID id...]", "Describes this node's connections.")},
    {"client|kill", -3, client_kill_command, CALLS, NEEDS(ADMIN),
     SESSION("[ip:port] [ID id] [TYPE NORMAL|PUBSUB] [USER username] [ADDR ip:port] "
             "[LADDR ip:port] [SKIPME YES|NO] [MAXAGE seconds]", "Closes connections to this node.")},
    {"client|help", 2, help_command, REPORTS, SESSION("", HELP_SUMMARY)},

    {"info", -1, info_command, REPORTS, SERVER("[section...]", "Reports on this node.")},
    {"role", 1, role_command, 0, SERVER("", "Replies that this is a master with no replicas.")},
    {"time", 1, time_command, 0, SERVER("", "Gives this node's time.")},
    {"config", -2, NULL, PARENT, SERVER("", "Reads this node's settings.")},
    {"config|get", -3, config_get_command, REPORTS, .names = {2, -1}, NEEDS(ADMIN),
     SERVER("pattern...", "Gives the settings whose names match.")},
    {"config|help", 2, help_command, REPORTS, SERVER("", HELP_SUMMARY)},
    {"acl", -2, NULL, PARENT, SERVER("", "Asks about users.")},
    {"acl|whoami", 2, acl_whoami_command, 0, SERVER("", "Gives the connection's user.")},
    {"acl|help", 2, help_command, REPORTS, SERVER("", HELP_SUMMARY)},
    {"command", -1, command_info_command, PARENT | REPORTS, SERVER("", "Describes every command.")},
    {"command|count", 2, command_count_command, 0, SERVER("", "Counts the commands.")},
    {"command|info", -2, command_info_command, REPORTS, SERVER("[name...]", "Describes commands.")},
    {"command|docs", -2, command_docs_command, REPORTS, SERVER("[name...]", "Documents commands.")},
    {"command|list", -2, command_list_command, REPORTS, .names = {4, 4},
     SERVER("[FILTERBY PATTERN|ACLCAT|MODULE value]", "Names the commands.")},
    {"command|help", 2, help_command, REPORTS, SERVER("", HELP_SUMMARY)},
};
// clang-format on

const struct command_table command_table = {rows, COUNT_OF(rows)};

const char *command_own_name(const struct command *command)
{
    const char *bar = strchr(command->name, '|');
    return bar ? bar + 1 : command->name;
}

struct command_name command_capitals(const char *name)
{
    struct command_name capitals = {0};
    for (size_t i = 0; name[i] && i < sizeof(capitals.text) - 1; i++)
        capitals.text[i] = (char)toupper(name[i]);
    return capitals;
}

bool command_matches_name(struct slice pattern, const char *name)
{
    char lower[TOPIC_MAX_NAME_SIZE];
    CHECK(pattern.size <= sizeof(lower));
    for (size_t i = 0; i < pattern.size; i++)
        lower[i] = (char)tolower((unsigned char)pattern.data[i]);
    return glob_match((struct slice){lower, pattern.size}, slice_of(name));
}

size_t command_count_subs(const struct command *parent)
{
    const struct command *row = parent + 1;
    if (!(parent->flags & PARENT))
        return 0;
    while (row < rows + COUNT_OF(rows) && strchr(row->name, '|'))
        row++;
    return (size_t)(row - parent) - 1;
}

const struct command *command_find(struct slice name)
{
    for (const struct command *row = rows; row < rows + COUNT_OF(rows);
         row += 1 + command_count_subs(row))
        if (slice_is_word(name, row->name))
            return row;
    return NULL;
}

const struct command *command_find_sub(const struct command *parent, struct slice name)
{
    for (size_t i = command_count_subs(parent); i > 0; i--)
        if (slice_is_word(name, command_own_name(parent + i)))
            return parent + i;
    return NULL;
}
