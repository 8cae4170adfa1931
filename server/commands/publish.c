/* PUBLISH and PUBSUB: the commands that are calls on every member. */
#include "common/memory.h"
#include "server/commands/catalog.h"
#include "server/commands/dispatch.h"
#include "server/commands/rights.h"

static void add_call(const struct invocation *invocation, enum pubsub_function function,
                     struct slice name, struct slice body)
{
    batcher_add(invocation->services->batcher,
                &(struct record){.function = (uint8_t)function,
                                 .kind = (uint8_t)invocation->command->kind,
                                 .name = name,
                                 .body = body});
}

static void await(const struct invocation *invocation, call_reply *reply)
{
    batcher_await(invocation->services->batcher, invocation->client, reply);
}

static void sample(struct traffic *traffic, const struct invocation *invocation)
{
    traffic_sample(traffic, invocation->client, invocation->command->kind, invocation->arguments[1],
                   invocation->arguments[2].size);
}

/* The publishes that directly follow one share its lookup and its place in the reply queue, and are
 * copied as they came. Returns their number. */
static size_t add_repeats(const struct invocation *invocation, struct traffic *traffic)
{
    struct batcher *batcher = invocation->services->batcher;
    struct record record = {.function = PUBSUB_PUBLISH, .kind = (uint8_t)invocation->command->kind};
    struct resp_repeats repeats;
    size_t count = 0;
    if (!dispatch_expect_repeats(invocation, &repeats))
        return 0;
    for (; !batcher_is_full(batcher); count++) {
        record.bulks = dispatch_take_repeat(invocation, &repeats);
        if (record.bulks.size == 0)
            break;
        record.name = invocation->arguments[1];
        record.body = invocation->arguments[2];
        batcher_add_repeat(batcher, &record);
        if (traffic_count(traffic, record.body.size))
            sample(traffic, invocation);
    }
    return count;
}

static void publish_command(const struct invocation *invocation)
{
    struct traffic *traffic = &invocation->services->pubsub->traffic;
    traffic_advance(traffic, invocation->client->set->net.loop->now_us);
    if (traffic_count(traffic, invocation->arguments[2].size))
        sample(traffic, invocation);
    add_call(invocation, PUBSUB_PUBLISH, invocation->arguments[1], invocation->arguments[2]);
    size_t repeats = add_repeats(invocation, traffic);
    client_count_commands(invocation->client, repeats);
    client_count(invocation->client, STAT_PUBLISHED, 1 + repeats);
    await(invocation, batcher_reply_counts);
}

static void reply_numsub(struct reply reply, const struct call_result *call)
{
    struct slice records = call->records;
    struct record record;
    reply_array(reply, 2 * call->count);
    for (size_t i = 0; i < call->count && record_next(&records, &record); i++) {
        reply_bulk(reply, record.name);
        reply_integer(reply, batch_result_counts(call->result)[call->first + i]);
    }
}

static void pubsub_numsub_command(const struct invocation *invocation)
{
    for (size_t i = 2; i < invocation->count; i++)
        add_call(invocation, PUBSUB_COUNT, invocation->arguments[i], SLICE(""));
    await(invocation, reply_numsub);
}

struct name_set {
    const struct hash_key *key; /* NULL if no name can come twice */
    struct slice *names;
    size_t count;
    size_t capacity;
    struct map indexes;
};

static void name_set_add(struct name_set *set, struct slice name)
{
    if (set->key) {
        uint64_t hash = hash_bytes(set->key, name);
        for (struct map_slot *slot = map_first(&set->indexes, hash); slot;
             slot = map_next(&set->indexes, slot))
            if (slice_equal(set->names[slot->value.number], name))
                return;
        map_add(&set->indexes, hash, (union map_value){.number = set->count});
    }
    set->names = memory_grow(set->names, &set->capacity, set->count + 1, sizeof(name));
    set->names[set->count++] = name;
}

/* Replies with the union of what the workers and members listed, less what the user could not
 * subscribe to. Of patterns it gives only the number. */
static void reply_union(struct reply reply, const struct call_result *call, enum topic_kind kind)
{
    if (!batcher_check_listing(reply, call))
        return;
    const struct services *services = services_of(call->client);
    bool has_one_source = services->node->stats->count == 1 && !services->node->membership;
    struct name_set set = {.key = has_one_source ? NULL : services->pubsub->registry.key};
    struct slice name;
    for (struct slice names = buffer_slice(&call->result->names);
         batch_result_next_name(&names, call->first, &name);)
        if (rights_allow(call->client->identity.user, RIGHT_SUBSCRIBE, kind, name))
            name_set_add(&set, name);

    if (kind == TOPIC_PATTERN) {
        reply_integer(reply, (int64_t)set.count);
    } else {
        reply_array(reply, set.count);
        for (size_t i = 0; i < set.count; i++)
            reply_bulk(reply, set.names[i]);
    }
    free(set.names);
    map_fini(&set.indexes);
}

static void reply_channels(struct reply reply, const struct call_result *call)
{
    reply_union(reply, call, TOPIC_CHANNEL);
}

static void reply_numpat(struct reply reply, const struct call_result *call)
{
    reply_union(reply, call, TOPIC_PATTERN);
}

static void pubsub_channels_command(const struct invocation *invocation)
{
    if (invocation->count > 3) {
        reply_error(command_reply(invocation),
                    "ERR unknown subcommand or wrong number of arguments for '%.*s'. "
                    "Try PUBSUB HELP.",
                    SHOWN(invocation->arguments[1]));
        return;
    }
    if (invocation->count == 3)
        add_call(invocation, PUBSUB_LIST_MATCHES, invocation->arguments[2], SLICE(""));
    else
        add_call(invocation, PUBSUB_LIST, SLICE(""), SLICE(""));
    await(invocation, reply_channels);
}

static void pubsub_numpat_command(const struct invocation *invocation)
{
    const struct services *services = invocation->services;
    if (!services->node->membership &&
        invocation->client->identity.user->has_whole[RIGHT_SUBSCRIBE]) {
        reply_integer(command_reply(invocation),
                      (int64_t)registry_count_on_node(&services->pubsub->registry, TOPIC_PATTERN));
        return;
    }
    add_call(invocation, PUBSUB_LIST, SLICE(""), SLICE(""));
    await(invocation, reply_numpat);
}

// clang-format off
const struct command publish_commands[] = {
    {"publish", 3, publish_command, COMMAND_CALLS | COMMAND_PIPELINES | COMMAND_PUBLISHES,
     .names = {1, 1, false}, .kind = TOPIC_CHANNEL, .right = RIGHT_PUBLISH,
     DOC("pubsub", "channel message", "Sends a message to a channel's subscribers on every node.")},
    {"spublish", 3, publish_command, COMMAND_CALLS | COMMAND_PIPELINES | COMMAND_PUBLISHES,
     .names = {1, 1, false}, .kind = TOPIC_SHARD, .right = RIGHT_PUBLISH,
     DOC("pubsub", "shardchannel message", "Sends a message to a shard channel's subscribers.")},
    {"pubsub", -2, NULL, COMMAND_PARENT,
     DOC("pubsub", "", "Asks about the whole cluster's subscriptions.")},
    {"pubsub|channels", -2, pubsub_channels_command, COMMAND_CALLS | COMMAND_LISTS, .names = {2, 2, false},
     .kind = TOPIC_CHANNEL,
     DOC("pubsub", "[pattern]", "Lists the channels that have subscribers.")},
    {"pubsub|numsub", -2, pubsub_numsub_command, COMMAND_CALLS | COMMAND_PIPELINES,
     .kind = TOPIC_CHANNEL, .names = {2, -1, false}, .right = RIGHT_SUBSCRIBE,
     DOC("pubsub", "[channel...]", "Counts each channel's subscribers.")},
    {"pubsub|numpat", 2, pubsub_numpat_command, COMMAND_CALLS | COMMAND_LISTS, .kind = TOPIC_PATTERN,
     DOC("pubsub", "", "Counts the distinct patterns that have subscribers.")},
    {"pubsub|shardchannels", -2, pubsub_channels_command, COMMAND_CALLS | COMMAND_LISTS, .names = {2, 2, false},
     .kind = TOPIC_SHARD,
     DOC("pubsub", "[pattern]", "Lists the shard channels that have subscribers.")},
    {"pubsub|shardnumsub", -2, pubsub_numsub_command, COMMAND_CALLS | COMMAND_PIPELINES,
     .kind = TOPIC_SHARD, .names = {2, -1, false}, .right = RIGHT_SUBSCRIBE,
     DOC("pubsub", "[shardchannel...]", "Counts each shard channel's subscribers.")},
    {"pubsub|help", 2, catalog_help_command, COMMAND_REPORTS,
     DOC("pubsub", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on
