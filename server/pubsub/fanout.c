#include "server/pubsub/fanout.h"

#include "server/client.h"

/* From this size on, a message is shared by the outboxes instead of copied into each. */
#define SHARED_SIZE (8 * KIB)
/* So is a run of small ones from this size, if it has enough subscribers. */
#define SHARED_RUN_SIZE KIB
#define SHARED_RUN_SUBSCRIBERS 3
/* Channels are looked up this many at a time, so that their cache misses overlap. */
#define LOOKAHEAD 16
#define MAX_RUN_SIZE (16 * KIB)

/* Consecutive messages to one channel. They are looked up once and encoded once, and reach each
 * outbox in one copy. A shared message is a run of its own. */
struct run {
    struct record first;
    struct slice others; /* the records after the first */
    size_t count;
    uint64_t hash;
    struct parcel *parcel; /* made when the first subscriber needs it */
};

void fanout_fini(struct fanout *fanout)
{
    buffer_fini(&fanout->encoded[RESP2]);
    buffer_fini(&fanout->encoded[RESP3]);
}

static bool is_shared(const struct record *record)
{
    return record->body.size >= SHARED_SIZE;
}

/* All of a message up to its payload. */
static void encode_head(struct reply reply, const struct record *record,
                        const struct topic *pattern)
{
    reply_push(reply, pattern ? 4 : 3);
    if (pattern) {
        reply_bulk(reply, SLICE("pmessage"));
        reply_bulk(reply, topic_name(pattern));
    } else if (record->kind == TOPIC_SHARD) {
        reply_bulk(reply, SLICE("smessage"));
    } else {
        reply_bulk(reply, SLICE("message"));
    }
    reply_bulk(reply, record->name);
}

static void encode_run(struct reply reply, const struct run *run, const struct topic *pattern)
{
    struct buffer *out = reply.out;
    encode_head(reply, &run->first, pattern);
    size_t head_size = out->size;
    if (is_shared(&run->first)) {
        reply_header(out, '$', (int64_t)run->first.body.size);
        return;
    }
    reply_bulk(reply, run->first.body);

    struct record record;
    for (struct slice rest = run->others; record_next(&rest, &record);) {
        char *head = buffer_extend(out, head_size);
        memcpy(head, out->data, head_size);
        reply_bulk(reply, record.body);
    }
}

/* A message shares its call's memory, if it is most of the call. Any other would pin, and be
 * counted as, far more than itself. */
static void make_parcel(struct fanout *fanout, struct run *run, struct blob *call)
{
    bool is_worth_it = call && run->first.body.size > call->bytes.size / 2;
    struct blob *blob = is_worth_it ? blob_ref(call) : blob_copy(run->first.body);
    if (!is_worth_it)
        run->first.body = blob->bytes;
    run->parcel = parcel_new(fanout->registry->stats, blob);
}

/* A run as one topic's subscribers of one protocol get it: `head`, and then what is shared. */
struct delivery {
    struct slice head;
    struct parcel *parcel;
    struct slice body;
    struct slice tail;
};

static void prepare(struct delivery *delivery, struct fanout *fanout, const struct run *run,
                    enum protocol protocol, const struct topic *topic, bool is_pattern)
{
    struct buffer *encoded = &fanout->encoded[protocol];
    encoded->size = 0;
    encode_run((struct reply){encoded, protocol}, run, is_pattern ? topic : NULL);
    *delivery = (struct delivery){.head = {encoded->data, encoded->size}};

    if (run->parcel) {
        delivery->parcel = parcel_ref(run->parcel);
        delivery->body = run->first.body;
        delivery->tail = SLICE("\r\n");
    } else if (encoded->size >= SHARED_RUN_SIZE && topic->count >= SHARED_RUN_SUBSCRIBERS) {
        struct blob *copy = blob_copy(delivery->head);
        *delivery = (struct delivery){SLICE(""), parcel_new(fanout->registry->stats, copy),
                                      copy->bytes, SLICE("")};
    }
}

/* Returns the number of subscribers that each message of the run went to. */
static uint32_t deliver(struct fanout *fanout, struct run *run, struct topic *topic,
                        bool is_pattern, struct fanout_source source)
{
    if (is_shared(&run->first) && !run->parcel)
        make_parcel(fanout, run, source.blob);
    struct delivery deliveries[2];
    for (size_t i = 0; i < COUNT_OF(deliveries); i++) {
        deliveries[i].head.data = NULL; /* until it is prepared */
        deliveries[i].parcel = NULL;
    }

    uint32_t delivered = 0;
    const struct seat *seats = topic_seats(topic);
    for (uint32_t i = 0; i < topic->count; i++) {
        if (seats[i].since_us > source.made_us)
            continue;
        struct client *client = CONTAINER_OF(seats[i].subscriber, struct client, subscriber);
        struct delivery *delivery = &deliveries[client->protocol];
        if (!delivery->head.data)
            prepare(delivery, fanout, run, client->protocol, topic, is_pattern);

        if (delivery->parcel)
            connection_send_shared(&client->connection, delivery->head, delivery->parcel,
                                   delivery->body, delivery->tail);
        else
            connection_send(&client->connection, delivery->head);
        delivered++;
    }
    for (size_t i = 0; i < COUNT_OF(deliveries); i++)
        if (deliveries[i].parcel)
            parcel_unref(fanout->registry->stats, deliveries[i].parcel);
    return delivered;
}

struct audience {
    struct topic *channel;
    void *const *patterns;
    size_t pattern_count;
};

static void deliver_to_all(struct fanout *fanout, struct run *run, const struct audience *audience,
                           struct fanout_source source, struct tally *tally)
{
    uint32_t count = audience->channel ? deliver(fanout, run, audience->channel, false, source) : 0;
    for (size_t i = 0; i < audience->pattern_count; i++)
        count += deliver(fanout, run, audience->patterns[i], true, source);
    for (size_t i = 0; i < run->count; i++)
        tally_push(tally, count);
    stats_add(fanout->registry->stats, STAT_DELIVERED, count * run->count);
    if (run->parcel)
        parcel_unref(fanout->registry->stats, run->parcel);
}

static void publish_run(struct fanout *fanout, struct run *run, struct fanout_source source,
                        struct tally *tally)
{
    struct registry *registry = fanout->registry;
    struct audience audience = {
        .channel = registry_find_hashed(registry, run->first.kind, run->first.name, run->hash)};
    if (run->first.kind == TOPIC_CHANNEL && registry->counts[TOPIC_PATTERN] > 0)
        audience.pattern_count =
            glob_index_match(registry->patterns, run->first.name, &audience.patterns);
    if (audience.pattern_count + (audience.channel != NULL) <= 1) {
        deliver_to_all(fanout, run, &audience, source, tally);
        return;
    }

    /* A client that matches twice must get both copies of a message before the next message. */
    struct run single = {.first = run->first, .others = SLICE(""), .count = 1};
    do
        deliver_to_all(fanout, &single, &audience, source, tally);
    while (record_next(&run->others, &single.first));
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
    for (struct slice rest = *records;
         record_next(&rest, &record) && record.function == FUNCTION_PUBLISH; *records = rest) {
        if (count > 0 && continues(&runs[count - 1], &record)) {
            runs[count - 1].others.size += records->size - rest.size;
            runs[count - 1].count++;
        } else if (count < LOOKAHEAD) {
            uint64_t hash = registry_hash(fanout->registry, record.kind, record.name);
            runs[count++] =
                (struct run){.first = record, .others = {rest.data, 0}, .count = 1, .hash = hash};
        } else {
            break;
        }
    }
    return count;
}

void fanout_publish(struct fanout *fanout, struct slice *records, struct fanout_source source,
                    struct tally *tally)
{
    struct run runs[LOOKAHEAD];
    for (size_t count; (count = take_runs(fanout, records, runs)) > 0;) {
        for (size_t i = 0; i < count; i++)
            registry_prefetch(fanout->registry, runs[i].first.kind, runs[i].hash);
        for (size_t i = 0; i < count; i++)
            publish_run(fanout, &runs[i], source, tally);
    }
}
