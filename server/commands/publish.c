/* PUBLISH and PUBSUB: the commands that are calls on every member. */
#include "common/memory.h"
#include "server/commands/handlers.h"
#include "server/node.h"
#include "server/resp/short.h"

static void add_record(const struct invocation *call, enum function function, struct slice name,
                       struct slice body)
{
    batcher_add(
        &call->client->worker->batcher,
        &(struct record){(uint8_t)function, (uint8_t)call->command->kind, name, body, SLICE("")});
}

static void await(const struct invocation *call, call_reply *reply)
{
    batcher_await(&call->client->worker->batcher, call->client, reply);
}

/* Takes a request off `input` if it is `opening` and two short bulk strings. */
static inline bool take_repeat(struct slice *input, struct slice opening, size_t max_size,
                               struct record *record)
{
    struct slice rest = *input;
    if (rest.size < opening.size || !slice_equal(slice_take(&rest, opening.size), opening))
        return false;
    record->bulks = rest;
    if (!resp_take_short_bulk(&rest, MIN(max_size, TOPIC_MAX_NAME_SIZE), &record->name) ||
        !resp_take_short_bulk(&rest, max_size, &record->body))
        return false;
    record->bulks.size -= rest.size;
    *input = rest;
    return true;
}

/* The publishes that directly follow one would pass the same checks, and so go straight from the
 * input into the call. Returns their number. */
static size_t add_repeats(const struct invocation *call)
{
    const struct client *client = call->client;
    struct batcher *batcher = &client->worker->batcher;
    if (!call->following || call->following->size == 0 || client->reply_mode != REPLIES_ON ||
        !client->identity.user->has_whole[RIGHT_PUBLISH])
        return 0;

    char text[2 * REPLY_MAX_HEADER_SIZE + sizeof(struct command_name)];
    char *end = reply_put_bulk(reply_put_header(text, '*', 3), call->arguments[0]);
    struct slice opening = {text, (size_t)(end - text)};
    struct slice input = *call->following;
    struct record record = {.function = FUNCTION_PUBLISH, .kind = (uint8_t)call->command->kind};
    size_t max_size = client->worker->node->limits.max_argument_size;
    size_t count = 0;
    for (; !batcher_is_full(batcher) && take_repeat(&input, opening, max_size, &record); count++)
        batcher_add(batcher, &record);
    *call->following = input;
    return count;
}

void publish_command(const struct invocation *call)
{
    struct stats *stats = call->client->worker->stats;
    add_record(call, FUNCTION_PUBLISH, call->arguments[1], call->arguments[2]);
    size_t repeats = add_repeats(call);
    stats_add(stats, STAT_COMMANDS, repeats);
    stats_add(stats, STAT_PUBLISHED, 1 + repeats);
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
static void reply_union(struct reply reply, const struct call_result *result, enum topic_kind kind)
{
    if (!batcher_check_listing(reply, result))
        return;
    const struct node *node = result->client->worker->node;
    bool has_one_source = node->worker_count == 1 && !node->membership;
    struct name_set set = {.key = has_one_source ? NULL : &node->hash_key};
    struct slice name;
    for (struct slice names = buffer_slice(&result->tally->names);
         tally_next_name(&names, result->first, &name);)
        if (gate_allows(result->client->identity.user, RIGHT_SUBSCRIBE, kind, name))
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
