/* The six commands that subscribe and unsubscribe. They concern only this worker's registry. */
#include "server/commands/handlers.h"
#include "server/commands/transaction.h"
#include "server/node.h"

/* Shard channels are counted apart from channels and patterns. */
static size_t shown_count(const struct subscriber *subscriber, enum topic_kind kind)
{
    size_t shards = subscriber->topics[TOPIC_SHARD].count;
    return kind == TOPIC_SHARD ? shards : subscriber_count(subscriber) - shards;
}

/* All of a confirmation but the count. `name` may be NULL. */
static void begin_confirmation(const struct invocation *call, const struct slice *name)
{
    struct reply push = client_push(call->client);
    reply_push(push, 3);
    reply_string(push, call->command->name);
    if (name)
        reply_bulk(push, *name);
    else
        reply_null(push);
}

static void end_confirmation(const struct invocation *call)
{
    reply_integer(client_push(call->client),
                  (int64_t)shown_count(&call->client->subscriber, call->command->kind));
}

static bool has_room(const struct invocation *call)
{
    struct worker *worker = call->client->worker;
    size_t limit = worker->node->settings->max_subscriptions;
    size_t total = stats_total(&worker->node->stats, STAT_SUBSCRIPTIONS) + call->count - 1;
    for (size_t i = 1; i < call->count && total > limit; i++) {
        struct topic *topic =
            registry_find(&worker->registry, call->command->kind, call->arguments[i]);
        total -= topic && topic_find(topic, &call->client->subscriber);
    }
    if (total <= limit)
        return true;
    stats_add(worker->stats, STAT_REFUSED_SUBSCRIPTIONS, 1);
    reply_error(client_reply(call->client),
                "ERR this node would pass max-subscriptions, which is %zu", limit);
    return false;
}

static bool has_memory(const struct invocation *call)
{
    size_t size = 0;
    for (size_t i = 1; i < call->count; i++)
        size += registry_cost(call->command->kind, call->arguments[i]);
    return client_admit_names(call->client, size, STAT_REFUSED_SUBSCRIPTIONS);
}

void subscribe_command(const struct invocation *call)
{
    struct client *client = call->client;
    struct worker *worker = client->worker;
    if (call->command->kind == TOPIC_SHARD && transaction_is_running(client)) {
        reply_error(client_reply(client),
                    "ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client");
        return;
    }
    if (!has_room(call) || !has_memory(call))
        return;
    for (size_t i = 1; i < call->count; i++) {
        registry_subscribe(&worker->registry, &client->subscriber, call->command->kind,
                           call->arguments[i], worker->net.now_us);
        begin_confirmation(call, &call->arguments[i]);
        end_confirmation(call);
    }
    client_count_memory(client);
}

/* `name` may be the topic's own, which leaving it can free. */
static void unsubscribe(const struct invocation *call, struct slice name)
{
    struct client *client = call->client;
    begin_confirmation(call, &name);
    registry_unsubscribe(&client->worker->registry, &client->subscriber, call->command->kind, name);
    end_confirmation(call);
}

void unsubscribe_command(const struct invocation *call)
{
    const struct topic_list *topics = &call->client->subscriber.topics[call->command->kind];
    if (call->count > 1) {
        for (size_t i = 1; i < call->count; i++)
            unsubscribe(call, call->arguments[i]);
    } else if (topics->count == 0) {
        begin_confirmation(call, NULL);
        end_confirmation(call);
    } else {
        while (topics->count > 0)
            unsubscribe(call, topic_name(topic_list_last(topics)));
    }
}
