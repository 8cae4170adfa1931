/* XREAD and XREADGROUP. */
#include "common/memory.h"
#include "server/commands/store/stream_groups.h"

struct reading {
    bool is_for_group;
    uint64_t limit;
    bool may_block;
    int64_t timeout_ms;
    size_t group_index; /* the consumer follows */
    bool needs_no_ack;
    size_t first_key; /* the ids follow the keys */
    size_t key_count;
};

/* These two return NULL, or what is wrong. */
static const char *parse_option(const struct slice *words, size_t left, struct reading *reading,
                                size_t *size)
{
    int64_t count;
    *size = 2;
    if (slice_is_word(words[0], "block") && left > 1) {
        reading->may_block = true;
        if (slice_to_integer(words[1], &reading->timeout_ms) < 0)
            return "timeout is not an integer or out of range";
        return reading->timeout_ms < 0 ? "timeout is negative" : NULL;
    }
    if (slice_is_word(words[0], "count") && left > 1) {
        if (slice_to_integer(words[1], &count) < 0)
            return NOT_AN_INTEGER;
        reading->limit = count > 0 ? (uint64_t)count : UINT64_MAX;
        return NULL;
    }
    if (slice_is_word(words[0], "group") && left > 2) {
        *size = 3;
        return reading->is_for_group
                   ? NULL
                   : "The GROUP option is only supported by XREADGROUP. You called XREAD instead.";
    }
    *size = 1;
    if (!slice_is_word(words[0], "noack"))
        return "syntax error";
    reading->needs_no_ack = true;
    return reading->is_for_group
               ? NULL
               : "The NOACK option is only supported by XREADGROUP. You called XREAD instead.";
}

static const char *parse_reading(const struct slice *arguments, size_t count,
                                 struct reading *reading)
{
    *reading = (struct reading){!slice_is_word(arguments[0], "xread"), .limit = UINT64_MAX};
    size_t i = 1;
    for (size_t size; i + 1 >= count || !slice_is_word(arguments[i], "streams"); i += size) {
        const char *error =
            i < count ? parse_option(arguments + i, count - i, reading, &size) : "syntax error";
        if (error)
            return error;
        if (slice_is_word(arguments[i], "group"))
            reading->group_index = i + 1;
    }
    if ((count - i) % 2 == 0)
        return reading->is_for_group
                   ? "Unbalanced 'xreadgroup' list of streams: for each stream key "
                     "an ID or '>' must be specified."
                   : "Unbalanced 'xread' list of streams: for each stream key an "
                     "ID, '+', or '$' must be specified.";
    reading->first_key = i + 1;
    reading->key_count = (count - i) / 2;
    return reading->is_for_group && reading->group_index == 0
               ? "Missing GROUP option for XREADGROUP"
               : NULL;
}

static struct argument_range find_keys(const struct slice *arguments, size_t count)
{
    struct reading reading;
    if (parse_reading(arguments, count, &reading))
        return (struct argument_range){0};
    return (struct argument_range){.first = (int)reading.first_key,
                                   .last = (int)(reading.first_key + reading.key_count - 1)};
}

static bool find_timeout(const struct slice *arguments, size_t count, uint64_t *timeout_ms)
{
    struct reading reading;
    bool may_block = !parse_reading(arguments, count, &reading) && reading.may_block;
    *timeout_ms = (uint64_t)reading.timeout_ms;
    return may_block;
}

static bool check_group_key(struct store_call *call, const struct reading *reading, size_t index)
{
    size_t id_index = index + reading->key_count;
    struct group group;
    struct stream_id id;
    if (!group_find_for(call, index, reading->group_index, " in XREADGROUP with GROUP option",
                        &group))
        return false;
    if (call_has_word(call, id_index, "$") || call_has_word(call, id_index, "+")) {
        char sign = call->arguments[id_index].data[0];
        reply_error(
            call->reply,
            "ERR The %c ID is meaningless in the context of XREADGROUP: you want to read the "
            "history of this consumer by specifying a proper ID, or use the > ID to get new "
            "messages. The %c ID would just return an empty result set.",
            sign, sign);
        return false;
    }
    return (call_has_word(call, id_index, ">") || stream_parse_id(call, id_index, &id)) &&
           group_admit_consumer(call, &group, reading->group_index + 1);
}

static bool check_key(struct store_call *call, const struct reading *reading, size_t index)
{
    size_t id_index = index + reading->key_count;
    struct stream_id id;
    if (reading->is_for_group)
        return check_group_key(call, reading, index);
    if (!call_key_as(call, index, TYPE_STREAM))
        return false;
    if (call_has_word(call, id_index, ">"))
        return call_fail(call, "The > ID can be specified only when calling XREADGROUP using the "
                               "GROUP <group> <consumer> option.");
    return call_has_word(call, id_index, "$") || call_has_word(call, id_index, "+") ||
           stream_parse_id(call, id_index, &id);
}

/* One stream's entries, on their way into the reply. */
struct delivery {
    struct store_call *call;
    const struct reading *reading;
    uint64_t count;
    struct group group;
    struct consumer consumer;
    struct stream_id first_id;
    struct pending_entry *pending;
};

static bool deliver(void *context, struct stream_id id, struct slice fields)
{
    struct delivery *delivery = context;
    bool stays_pending = delivery->reading->is_for_group && !delivery->reading->needs_no_ack;
    if ((stays_pending &&
         !group_may_add(delivery->call, delivery->group.pending, delivery->consumer.name)) ||
        !stream_reply_entry(delivery->call, id, fields))
        return false;
    delivery->count++;
    if (!delivery->reading->is_for_group)
        return true;
    group_advance(&delivery->group, delivery->first_id, id);
    delivery->pending->id = id;
    if (stays_pending)
        pending_put(&delivery->group, &delivery->consumer, delivery->pending);
    return true;
}

static void deliver_from(struct delivery *delivery, const struct key *key, uint64_t first)
{
    uint64_t count = MIN(key->record.length - first, delivery->reading->limit);
    stream_visit(key, (struct span){first, count, false}, deliver, delivery);
}

static void deliver_new(struct delivery *delivery)
{
    const struct key *key = delivery->group.stream;
    uint64_t first = stream_rank_after(key, delivery->group.last_id);
    if (first == key->record.length)
        return;
    delivery->first_id = stream_id_at(key, 0);
    delivery->pending->delivered_ms = key->keyspace->now_ms;
    delivery->pending->delivery_count = 1;
    deliver_from(delivery, key, first);
    group_save(&delivery->group);
    if (delivery->count > 0 && !delivery->reading->needs_no_ack)
        consumer_activate(&delivery->group, &delivery->consumer);
}

static void deliver_again(struct delivery *delivery, struct stream_id after)
{
    struct store_call *call = delivery->call;
    struct pending_entry *entry = delivery->pending;
    struct slice fields;
    for (; delivery->count < delivery->reading->limit && stream_id_increment(&after) &&
           pending_seek(&delivery->group, delivery->consumer.pending, after, entry);
         delivery->count++) {
        after = entry->id;
        bool exists = stream_get(delivery->group.stream, entry->id, &fields);
        if (!stream_reply_entry(call, entry->id, exists ? fields : SLICE("")))
            return;
        if (!exists) {
            reply_null_array(call->reply);
            continue;
        }
        entry->delivered_ms = call->keyspace->now_ms;
        entry->delivery_count += entry->delivery_count < INT64_MAX;
        pending_put(&delivery->group, &delivery->consumer, entry);
    }
}

/* Returns whether the stream is in the reply even if it has no entries there. */
static bool deliver_all(struct delivery *delivery, const struct key *key, struct slice from)
{
    const struct slice *names = delivery->call->arguments + delivery->reading->group_index;
    struct stream_id id;
    bool has_id = stream_id_parse(from, 0, &id);
    if (delivery->reading->is_for_group) {
        if (!group_find(key, names[0], &delivery->group))
            return false;
        delivery->consumer = consumer_open(&delivery->group, names[1]);
        if (has_id)
            deliver_again(delivery, id);
        else
            deliver_new(delivery);
        return has_id;
    }
    if (has_id)
        deliver_from(delivery, key, stream_rank_after(key, id));
    else if (slice_equal(from, SLICE("+")) && key->record.length > 0)
        deliver_from(delivery, key, key->record.length - 1);
    return false;
}

/* Returns whether it has added the stream to the reply. */
static bool read_stream(struct store_call *call, const struct reading *reading, size_t index)
{
    struct pending_entry pending;
    struct delivery delivery = {call, reading, .pending = &pending};
    struct buffer *out = call->reply.out;
    size_t start = out->size;
    if (call->reply.protocol == RESP2)
        reply_array(call->reply, 2);
    reply_bulk(call->reply, call->arguments[index]);
    size_t entries_start = out->size;
    bool is_shown =
        deliver_all(&delivery, call_key(call, index), call->arguments[index + reading->key_count]);
    if (delivery.count == 0 && (!is_shown || call->shortage)) {
        out->size = start;
        return false;
    }
    reply_prepend(call->reply, entries_start, reply_array, delivery.count);
    return true;
}

/* What `$` stands for must not change while it waits, even for another leader. */
static void fix_last_ids(struct store_call *call, const struct reading *reading)
{
    struct slice *arguments = memory_resize(NULL, call->count, sizeof(*arguments));
    struct stream_id_text *texts = memory_resize(NULL, reading->key_count, sizeof(*texts));
    bool has_any = false;
    memcpy(arguments, call->arguments, call->count * sizeof(*arguments));
    for (size_t i = 0; i < reading->key_count; i++) {
        size_t id_index = reading->first_key + reading->key_count + i;
        if (!call_has_word(call, id_index, "$"))
            continue;
        keyspace_settle(call->keyspace);
        struct stream_id last = stream_state(call_key(call, reading->first_key + i)).last_id;
        arguments[id_index] = stream_id_format(last, &texts[i]);
        has_any = true;
    }
    if (has_any)
        call_block_as(call, arguments);
    free(arguments);
    free(texts);
}

static void block(struct store_call *call, const struct reading *reading)
{
    struct blocking blocking = {
        call->arguments + reading->first_key, reading->key_count, TYPE_STREAM,
        reading->is_for_group ? call->arguments + reading->group_index : NULL};
    if (reading->may_block && call_block(call, blocking))
        fix_last_ids(call, reading);
    else
        reply_null_array(call->reply);
}

static void xread_command(struct store_call *call)
{
    struct reading reading;
    const char *error = parse_reading(call->arguments, call->count, &reading);
    if (error) {
        call_fail(call, error);
        return;
    }
    size_t end = reading.first_key + reading.key_count, count = 0;
    for (size_t i = reading.first_key; i < end; keyspace_settle(call->keyspace))
        if (!check_key(call, &reading, i++))
            return;
    for (size_t i = reading.first_key; i < end && !call->shortage; keyspace_settle(call->keyspace))
        count += read_stream(call, &reading, i++);
    if (count > 0) {
        call_accept_fewer(call);
        reply_prepend(call->reply, call->reply_start,
                      call->reply.protocol == RESP3 ? reply_map : reply_array, count);
    } else if (!call->shortage) {
        block(call, &reading);
    }
}

/* What a consumer was given stays pending, so there is nothing to undo. */
// clang-format off
const struct command stream_read_commands[] = {
    {"xread", -4, STORE_BLOCKING(xread_command, STORE_READS, 0, NULL, find_timeout),
     .find_names = find_keys,
     ON_KEYS(0, 0, "stream", "[COUNT count] [BLOCK milliseconds] STREAMS key... id...",
             "Gives the entries after those ids, and may wait for one.")},
    {"xreadgroup", -7, STORE_BLOCKING(xread_command, STORE_DRAINS, 0, NULL, find_timeout),
     .find_names = find_keys,
     ON_KEYS(0, 0, "stream",
             "GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] STREAMS key... id...",
             "Gives a consumer new entries, or those that it has pending.")},
    {0},
};
// clang-format on
