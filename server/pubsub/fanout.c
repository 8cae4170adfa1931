#include "server/pubsub/fanout.h"

#include "server/client/replies.h"
#include "server/pubsub/resumable.h"

/* From this size on, a message is shared by the outboxes instead of copied into each. */
#define SHARED_SIZE (8 * KIB)
/* So is a run of small ones from this size, if it has enough subscribers. */
#define SHARED_RUN_SIZE KIB
#define SHARED_RUN_SUBSCRIBERS 3
/* Channels are looked up this many at a time, so that their cache misses overlap. */
#define LOOKAHEAD 16
#define MAX_RUN_SIZE (16 * KIB)
#define STEPS_PER_MESSAGE 1024
#define MAX_KEPT_SCRATCH_SIZE MIB

/* Consecutive messages to one channel. They are looked up once and encoded once, and reach each
 * outbox in one copy. A shared message is a run of its own. */
struct run {
    struct record first;
    struct slice others; /* the records after the first */
    size_t count;
    uint64_t hash;
    struct shared_buffer *shared; /* made when the first subscriber needs it */
};

/* A run as one topic's subscribers of one protocol get it. */
struct delivery {
    struct slice head;
    struct shared_buffer *shared; /* that holds `body`, if that is shared */
    struct slice body;
};

void fanout_fini(struct fanout *fanout)
{
    buffer_fini(&fanout->encoded[RESP2]);
    buffer_fini(&fanout->encoded[RESP3]);
}

static bool is_shared(const struct record *record)
{
    return record->bulks.size >= SHARED_SIZE;
}

/* What comes before the channel in a message that no pattern has matched. */
static struct slice opening(enum protocol protocol, enum topic_kind kind)
{
    if (kind == TOPIC_SHARD)
        return protocol == RESP3 ? SLICE(">3\r\n$8\r\nsmessage\r\n")
                                 : SLICE("*3\r\n$8\r\nsmessage\r\n");
    return protocol == RESP3 ? SLICE(">3\r\n$7\r\nmessage\r\n") : SLICE("*3\r\n$7\r\nmessage\r\n");
}

/* Likewise for any topic of that kind and name. */
static void encode_opening(struct reply reply, enum topic_kind kind, struct slice name)
{
    if (kind == TOPIC_PATTERN) {
        reply_push(reply, 4);
        reply_bulk(reply, SLICE("pmessage"));
        reply_bulk(reply, name);
    } else {
        buffer_append(reply.out, opening(reply.protocol, kind));
    }
}

static void encode_run(struct reply reply, const struct run *run, const struct topic *topic,
                       bool is_pattern)
{
    struct buffer *out = reply.out;
    encode_opening(reply, is_pattern ? TOPIC_PATTERN : run->first.kind, topic_name(topic));
    size_t head_size = out->size;
    if (!is_shared(&run->first))
        buffer_append(out, run->first.bulks);

    struct record record;
    for (struct slice rest = run->others; record_next(&rest, &record);) {
        char *at = buffer_extend(out, head_size + record.bulks.size);
        slice_copy(slice_copy(at, (struct slice){out->data, head_size}), record.bulks);
    }
}

/* A message shares its batch's memory, if it is most of the batch. Any other would pin, and be
 * counted as, far more than itself. */
static void share(struct fanout *fanout, struct run *run, struct blob *records)
{
    bool is_worth_it = records && run->first.bulks.size > records->bytes.size / 2;
    struct blob *blob = is_worth_it ? blob_ref(records) : blob_copy(run->first.bulks);
    if (!is_worth_it)
        run->first.bulks = blob->bytes;
    run->shared = shared_buffer_new(fanout->registry->stats, blob);
}

static struct delivery encode_delivery(struct fanout *fanout, const struct run *run,
                                       enum protocol protocol, const struct topic *topic,
                                       bool is_pattern)
{
    struct buffer *encoded = &fanout->encoded[protocol];
    encoded->size = 0;
    encode_run((struct reply){encoded, protocol}, run, topic, is_pattern);
    if (run->shared)
        return (struct delivery){buffer_slice(encoded), shared_buffer_ref(run->shared),
                                 run->first.bulks};
    if (encoded->size < SHARED_RUN_SIZE || topic->count < SHARED_RUN_SUBSCRIBERS)
        return (struct delivery){SLICE(""), NULL, buffer_slice(encoded)};
    struct blob *copy = blob_copy(buffer_slice(encoded));
    return (struct delivery){SLICE(""), shared_buffer_new(fanout->registry->stats, copy),
                             copy->bytes};
}

/* Returns false if the message is to be sent as usual after all. */
COLD static bool divert(const struct subscription *subscription, struct slice head,
                        struct slice body, const struct batch_run *batch)
{
    struct client *client = subscription->client;
    if (client->is_intercepted && resumable_intercept(subscription, batch->stamp, head, body))
        return true;
    if (client->is_corked)
        replies_hold_message(client, head, body);
    return client->is_corked;
}

static inline void send_to(const struct subscription *subscription, const struct delivery *delivery,
                           const struct batch_run *batch)
{
    struct client *client = subscription->client;
    if ((client->is_corked || client->is_intercepted) &&
        divert(subscription, delivery->head, delivery->body, batch))
        return;
    if (delivery->shared)
        connection_send_shared(&client->connection, delivery->head, delivery->shared,
                               delivery->body);
    else
        connection_send(&client->connection, delivery->head, delivery->body);
}

/* Returns the number of subscribers that each message of the run went to. `is_as_it_came` says that
 * the run is one small message for a channel, which needs no encoding; it is a constant in each
 * call, so that the compiler makes a loop for each case. */
ALWAYS_INLINE static inline uint32_t deliver(struct fanout *fanout, struct run *run,
                                             struct topic *topic, bool is_pattern,
                                             bool is_as_it_came, const struct batch_run *batch)
{
    if (!is_as_it_came && is_shared(&run->first) && !run->shared)
        share(fanout, run, batch->blob);
    struct delivery encoded[2]; /* by enum protocol, when the first subscriber needs it */
    for (size_t i = 0; i < COUNT_OF(encoded); i++) {
        encoded[i].head.data = NULL;
        encoded[i].shared = NULL;
    }

    uint32_t delivered = 0;
    uint64_t made_us = batch->made_us;
    const struct subscription *next = topic_subscriptions(topic);
    for (const struct subscription *end = next + topic->count; next < end; next++) {
        if (next->since_us > made_us)
            continue;
        enum protocol protocol = next->client->protocol;
        if (!is_as_it_came && !encoded[protocol].head.data)
            encoded[protocol] = encode_delivery(fanout, run, protocol, topic, is_pattern);
        send_to(next,
                is_as_it_came
                    ? &(struct delivery){opening(protocol, TOPIC_CHANNEL), NULL, run->first.bulks}
                    : &encoded[protocol],
                batch);
        delivered++;
    }
    for (size_t i = 0; i < COUNT_OF(encoded); i++)
        if (encoded[i].shared)
            shared_buffer_unref(fanout->registry->stats, encoded[i].shared);
    return delivered;
}

struct audience {
    struct topic *channel;
    void *const *patterns;
    size_t pattern_count;
};

static inline void deliver_to_all(struct fanout *fanout, struct run *run, struct audience audience,
                                  const struct batch_run *batch)
{
    uint32_t count = 0;
    if (audience.channel && run->count == 1 && run->first.kind == TOPIC_CHANNEL &&
        run->first.bulks.size < SHARED_RUN_SIZE)
        count = deliver(fanout, run, audience.channel, false, true, batch);
    else if (audience.channel)
        count = deliver(fanout, run, audience.channel, false, false, batch);
    for (size_t i = 0; i < audience.pattern_count; i++)
        count += deliver(fanout, run, audience.patterns[i], true, false, batch);
    for (size_t i = 0; i < run->count; i++)
        batch_result_push(batch->result, count);
    stats_add(fanout->registry->stats, STAT_DELIVERED, count * run->count);
    if (run->shared)
        shared_buffer_unref(fanout->registry->stats, run->shared);
}

static size_t match_patterns(struct fanout *fanout, struct slice channel,
                             struct batch_result *result, void *const **patterns)
{
    size_t max_steps = BATCH_RESULT_MAX_GLOB_STEPS;
    batch_result_allow_steps(result, STEPS_PER_MESSAGE);
    for (;;) {
        size_t count = glob_index_match(fanout->registry->patterns, channel, patterns,
                                        &result->glob_steps, max_steps);
        if (result->glob_steps <= max_steps)
            return count;
        result->glob_steps = 0;
        if (!fanout->on_slow_patterns(fanout))
            max_steps = SIZE_MAX;
    }
}

static void publish_run(struct fanout *fanout, struct run *run, const struct batch_run *batch)
{
    struct registry *registry = fanout->registry;
    struct audience audience = {0};
    /* First, because it may close a subscriber. */
    if (run->first.kind == TOPIC_CHANNEL && registry->counts[TOPIC_PATTERN] > 0)
        audience.pattern_count =
            match_patterns(fanout, run->first.name, batch->result, &audience.patterns);
    audience.channel = registry_find_hashed(registry, run->first.kind, run->first.name, run->hash);

    /* A client that matches twice must get both copies of a message before the next message. */
    struct slice later = SLICE("");
    if (run->count > 1 && audience.pattern_count + (audience.channel != NULL) > 1) {
        later = slice_take(&run->others, run->others.size);
        run->count = 1;
    }
    do
        deliver_to_all(fanout, run, audience, batch);
    while (later.size > 0 && record_next(&later, &run->first));
}

static bool continues(const struct run *run, const struct record *record)
{
    return slice_equal(record->name, run->first.name) && record->kind == run->first.kind &&
           !is_shared(record) && !is_shared(&run->first) && run->others.size < MAX_RUN_SIZE;
}

static size_t take_runs(struct fanout *fanout, struct slice *records, struct run *runs)
{
    size_t count = 0;
    struct record record;
    uint8_t function = fanout->function;
    struct slice untaken = *records;
    for (struct slice rest = untaken;
         record_next(&rest, &record) && record.function == function && record.kind < TOPIC_KINDS;
         untaken = rest) {
        if (count > 0 && continues(&runs[count - 1], &record)) {
            runs[count - 1].others.size += untaken.size - rest.size;
            runs[count - 1].count++;
        } else if (count < LOOKAHEAD) {
            uint64_t hash = registry_hash(fanout->registry, record.kind, record.name);
            runs[count++] = (struct run){record, {rest.data, 0}, 1, hash, NULL};
        } else {
            break;
        }
    }
    *records = untaken;
    return count;
}

void fanout_publish(struct fanout *fanout, struct slice *records, const struct batch_run *batch)
{
    struct run runs[LOOKAHEAD];
    for (size_t count; (count = take_runs(fanout, records, runs)) > 0;) {
        for (size_t i = 0; i < count; i++)
            registry_prefetch(fanout->registry, runs[i].first.kind, runs[i].hash);
        for (size_t i = 0; i < count; i++)
            publish_run(fanout, &runs[i], batch);
    }
    if (fanout->encoded[RESP2].capacity + fanout->encoded[RESP3].capacity > MAX_KEPT_SCRATCH_SIZE)
        fanout_fini(fanout);
}

void fanout_send(struct fanout *fanout, struct client *client, enum topic_kind kind,
                 struct slice name, struct slice bulks)
{
    struct buffer *head = &fanout->encoded[client->protocol];
    head->size = 0;
    encode_opening((struct reply){head, client->protocol}, kind, name);
    connection_send(&client->connection, buffer_slice(head), bulks);
    stats_add(fanout->registry->stats, STAT_DELIVERED, 1);
}
