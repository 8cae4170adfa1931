/* PUBLISH and PUBSUB: the commands that are calls on every member. */
#include "common/memory.h"
#include "server/commands/handlers.h"
#include "server/node.h"

static void add_record(const struct invocation *call, enum function function, struct slice name,
                       struct slice body)
{
    batcher_add(&call->client->worker->batcher,
                &(struct record){(uint8_t)function, (uint8_t)call->command->kind, name, body});
}

static void await(const struct invocation *call, call_reply *reply)
{
    batcher_await(&call->client->worker->batcher, call->client, reply);
}

void publish_command(const struct invocation *call)
{
    stats_add(call->client->worker->stats, STAT_PUBLISHED, 1);
    add_record(call, FUNCTION_PUBLISH, call->arguments[1], call->arguments[2]);
    await(call, batcher_reply_counts);
}

static void reply_numsub(struct reply reply, const struct call_result *result)
{
    struct slice records = result->records;
    struct record record;
    reply_array(reply, 2 * result->count);
    for (size_t i = 0; i < result->count && record_next(&records, &record); i++) {
        reply_bulk(reply, record.name);
        reply_integer(reply, tally_counts(result->tally)[result->first + i]);
    }
}

void pubsub_numsub_command(const struct invocation *call)
{
    for (size_t i = 2; i < call->count; i++)
        add_record(call, FUNCTION_COUNT, call->arguments[i], SLICE(""));
    await(call, reply_numsub);
}

struct name_set {
    struct slice *names;
    size_t capacity;
    struct map indexes;
};

static void name_set_add(struct name_set *set, const struct hash_key *key, struct slice name)
{
    uint64_t hash = hash_bytes(key, name);
    for (struct map_slot *slot = map_first(&set->indexes, hash); slot;
         slot = map_next(&set->indexes, slot))
        if (slice_equal(set->names[slot->value.number], name))
            return;
    size_t index = set->indexes.count;
    set->names = memory_grow(set->names, &set->capacity, index + 1, sizeof(name));
    set->names[index] = name;
    map_add(&set->indexes, hash, (union map_value){.number = index});
}

/* Replies with the union of what the workers and members listed, less what the user could not
 * subscribe to. Of patterns it gives only the number. */
static void reply_union(struct reply reply, const struct call_result *result, enum topic_kind kind)
{
    if (!batcher_check_listing(reply, result))
        return;
    struct name_set set = {0};
    struct slice name;
    for (struct slice names = buffer_slice(&result->tally->names);
         tally_next_name(&names, result->first, &name);)
        if (gate_allows(result->client->identity.user, RIGHT_SUBSCRIBE, kind, name))
            name_set_add(&set, &result->client->worker->node->hash_key, name);

    if (kind == TOPIC_PATTERN) {
        reply_integer(reply, set.indexes.count);
    } else {
        reply_array(reply, set.indexes.count);
        for (size_t i = 0; i < set.indexes.count; i++)
            reply_bulk(reply, set.names[i]);
    }
    free(set.names);
    map_fini(&set.indexes);
}

static void reply_channels(struct reply reply, const struct call_result *result)
{
    reply_union(reply, result, TOPIC_CHANNEL);
}

static void reply_numpat(struct reply reply, const struct call_result *result)
{
    reply_union(reply, result, TOPIC_PATTERN);
}

void pubsub_channels_command(const struct invocation *call)
{
    if (call->count > 3) {
        reply_error(client_reply(call->client),
                    "ERR unknown subcommand or wrong number of arguments for '%.*s'. "
                    "Try PUBSUB HELP.",
                    SHOWN(call->arguments[1]));
        return;
    }
    if (call->count == 3)
        add_record(call, FUNCTION_LIST_MATCHES, call->arguments[2], SLICE(""));
    else
        add_record(call, FUNCTION_LIST, SLICE(""), SLICE(""));
    await(call, reply_channels);
}

void pubsub_numpat_command(const struct invocation *call)
{
    struct worker *worker = call->client->worker;
    if (!worker->node->membership && call->client->identity.user->has_whole[RIGHT_SUBSCRIBE]) {
        reply_integer(client_reply(call->client),
                      (int64_t)registry_count_on_node(&worker->registry, TOPIC_PATTERN));
        return;
    }
    add_record(call, FUNCTION_LIST, SLICE(""), SLICE(""));
    await(call, reply_numpat);
}
