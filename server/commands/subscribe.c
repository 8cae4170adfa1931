/* The six commands that subscribe and unsubscribe. They concern only this worker's registry,
 * unless the client is resumable. */
#include "server/commands/command.h"

/* Shard channels are counted apart from channels and patterns. */
static size_t shown_count(const struct client *client, enum topic_kind kind)
{
    size_t shards = pubsub_topics(client, TOPIC_SHARD)->count;
    return kind == TOPIC_SHARD ? shards : pubsub_subscription_count(client) - shards;
}

/* All of a confirmation but the count. `name` may be NULL. */
static void begin_confirmation(const struct invocation *invocation, const struct slice *name)
{
    struct reply push = replies_unmuted(invocation->client);
    reply_push(push, 3);
    reply_string(push, invocation->command->name);
    if (name)
        reply_bulk(push, *name);
    else
        reply_null(push);
}

static void end_confirmation(const struct invocation *invocation)
{
    reply_integer(replies_unmuted(invocation->client),
                  (int64_t)shown_count(invocation->client, invocation->command->kind));
}

static bool has_room(const struct invocation *invocation)
{
    const struct services *services = invocation->services;
    size_t limit = services->node->settings->max_subscriptions;
    size_t total = stats_total(services->node->stats, STAT_SUBSCRIPTIONS) + invocation->count - 1;
    for (size_t i = 1; i < invocation->count && total > limit; i++) {
        struct topic *topic = registry_find(&services->pubsub->registry, invocation->command->kind,
                                            invocation->arguments[i]);
        total -= topic && topic_find(topic, invocation->client);
    }
    if (total <= limit)
        return true;
    client_count(invocation->client, STAT_REFUSED_SUBSCRIPTIONS, 1);
    reply_error(command_reply(invocation),
                "ERR this node would pass max-subscriptions, which is %zu", limit);
    return false;
}

static bool has_memory(const struct invocation *invocation)
{
    size_t size = 0;
    for (size_t i = 1; i < invocation->count; i++)
        size +=
            pubsub_cost(invocation->client, invocation->command->kind, invocation->arguments[i]);
    return command_admit_names(invocation, size, STAT_REFUSED_SUBSCRIPTIONS);
}

static void subscribe_command(const struct invocation *invocation)
{
    struct client *client = invocation->client;
    if (invocation->command->kind == TOPIC_SHARD && command_is_in_exec(invocation)) {
        reply_error(command_reply(invocation),
                    "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
        return;
    }
    struct resumables *resumables = &invocation->services->pubsub->resumables;
    if (resumables_serve(resumables, client) && command_is_in_exec(invocation)) {
        command_fail(invocation, "a resumable client cannot subscribe in a transaction");
        return;
    }
    resumable_identify(resumables, client);
    if (!has_room(invocation) || !has_memory(invocation))
        return;
    for (size_t i = 1; i < invocation->count; i++) {
        pubsub_subscribe(invocation->services->pubsub, client, invocation->command->kind,
                         invocation->arguments[i]);
        begin_confirmation(invocation, &invocation->arguments[i]);
        end_confirmation(invocation);
    }
    client_count_memory(client);
}

/* `name` may be the topic's own, which leaving it can free. */
static void unsubscribe(const struct invocation *invocation, struct slice name)
{
    struct client *client = invocation->client;
    begin_confirmation(invocation, &name);
    pubsub_unsubscribe(invocation->services->pubsub, client, invocation->command->kind, name);
    end_confirmation(invocation);
}

static void unsubscribe_command(const struct invocation *invocation)
{
    const struct topic_list *topics = pubsub_topics(invocation->client, invocation->command->kind);
    if (invocation->client->resumable && !command_is_in_exec(invocation))
        resumable_await_members(invocation->client);
    if (invocation->count > 1) {
        for (size_t i = 1; i < invocation->count; i++)
            unsubscribe(invocation, invocation->arguments[i]);
    } else if (topics->count == 0) {
        begin_confirmation(invocation, NULL);
        end_confirmation(invocation);
    } else {
        while (topics->count > 0)
            unsubscribe(invocation, topic_name(topic_list_last(topics)));
    }
}

#define SUBSCRIBES (COMMAND_SUBSCRIBES | COMMAND_WHILE_SUBSCRIBED)
#define UNSUBSCRIBES (COMMAND_UNSUBSCRIBES | COMMAND_WHILE_SUBSCRIBED)

// clang-format off
const struct command subscribe_commands[] = {
    {"subscribe", -2, subscribe_command, SUBSCRIBES, .names = {1, -1, false},
     .kind = TOPIC_CHANNEL, .right = RIGHT_SUBSCRIBE,
     DOC("pubsub", "channel...", "Subscribes to channels.")},
    {"psubscribe", -2, subscribe_command, SUBSCRIBES, .names = {1, -1, false},
     .kind = TOPIC_PATTERN, .right = RIGHT_SUBSCRIBE,
     DOC("pubsub", "pattern...", "Subscribes to the channels that match patterns.")},
    {"ssubscribe", -2, subscribe_command, SUBSCRIBES, .names = {1, -1, false},
     .kind = TOPIC_SHARD, .right = RIGHT_SUBSCRIBE,
     DOC("pubsub", "shardchannel...", "Subscribes to shard channels.")},
    {"unsubscribe", -1, unsubscribe_command, UNSUBSCRIBES, .kind = TOPIC_CHANNEL,
     DOC("pubsub", "[channel...]", "Leaves some channels, or all.")},
    {"punsubscribe", -1, unsubscribe_command, UNSUBSCRIBES, .kind = TOPIC_PATTERN,
     DOC("pubsub", "[pattern...]", "Leaves some patterns, or all.")},
    {"sunsubscribe", -1, unsubscribe_command, UNSUBSCRIBES, .kind = TOPIC_SHARD,
     DOC("pubsub", "[shardchannel...]", "Leaves some shard channels, or all.")},
    {0},
};
// clang-format on
