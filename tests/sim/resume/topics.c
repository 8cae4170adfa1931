#include "tests/sim/resume/topics.h"

#include "common/memory.h"

static const struct {
    enum topic_kind kind;
    const char *name;
    const char *label;
    unsigned patterns; /* that match it */
} topics[SIM_TOPICS] = {
    [CHANNEL_A1] = {TOPIC_CHANNEL, "a1", "a1", ONLY(PATTERN_A) | ONLY(PATTERN_1)},
    [CHANNEL_A2] = {TOPIC_CHANNEL, "a2", "a2", ONLY(PATTERN_A)},
    [CHANNEL_B1] = {TOPIC_CHANNEL, "b1", "b1", ONLY(PATTERN_1)},
    [SHARD_A1] = {TOPIC_SHARD, "a1", "shard a1", 0},
    [SHARD_B2] = {TOPIC_SHARD, "b2", "shard b2", 0},
    [PATTERN_A] = {TOPIC_PATTERN, "a*", "a*", 0},
    [PATTERN_1] = {TOPIC_PATTERN, "*1", "*1", 0},
};

struct topic_id topics_id(enum sim_topic topic)
{
    return (struct topic_id){topics[topic].kind, slice_of(topics[topic].name)};
}

enum sim_topic topics_find(struct topic_id id)
{
    enum sim_topic topic = 0;
    while (topics[topic].kind != id.kind || !slice_equal(topics_id(topic).name, id.name))
        CHECK(++topic < SIM_TOPICS);
    return topic;
}

unsigned topics_of_kind(enum topic_kind kind)
{
    unsigned set = 0;
    for (enum sim_topic topic = 0; topic < SIM_TOPICS; topic++)
        set |= topics[topic].kind == kind ? ONLY(topic) : 0;
    return set;
}

const char *topics_label(enum sim_topic topic)
{
    return topics[topic].label;
}

/* The id comes last, where it can be found without parsing the bulks. */
static struct slice append_record(struct buffer *records, enum sim_topic topic, size_t id,
                                  size_t size)
{
    struct buffer body = {0};
    while (body.size < size)
        encode_u64(&body, id + body.size);
    encode_u32(&body, (uint32_t)id);
    size_t start = records->size + RECORD_HEADER_SIZE;
    record_append(records, &(struct record){.function = FUNCTION_PUBLISH,
                                            .kind = (uint8_t)topics[topic].kind,
                                            .name = topics_id(topic).name,
                                            .body = buffer_slice(&body)});
    buffer_fini(&body);
    return (struct slice){records->data + start, records->size - start};
}

struct publication *publication_new(struct worker *worker, enum sim_topic topic, size_t size,
                                    struct buffer *records)
{
    struct sim *sim = sim_of(worker);
    struct publication *publication = NEW(struct publication);
    publication->id = sim->subscribers->publications.count;
    publication->source = worker;
    publication->stamp = worker->next_stamp;
    publication->topics = ONLY(topic) | topics[topic].patterns;
    publication->bulks = blob_copy(append_record(records, topic, publication->id, size));
    publication->sent_us = sim->now_us;
    publication->sent_step = ++sim->step;
    FOR_EACH_TOPIC (matched, publication->topics) {
        publication->previous[matched] = worker->latest[matched];
        worker->latest[matched] = publication;
    }
    pointers_push(&sim->subscribers->publications, publication);
    sim_trace(worker->server->process, "w%zu publishes #%zu to %s in batch %zu, %zu bytes",
              worker->id, publication->id, topics_label(topic), (size_t)publication->stamp.sequence,
              size);
    return publication;
}

struct publication *publication_find(const struct sim *sim, struct slice bulks)
{
    struct decoder in = {.rest = bulks};
    decode_raw(&in, bulks.size - MIN(bulks.size, sizeof(uint32_t) + strlen("\r\n")));
    struct publication *publication = pointers_at(&sim->subscribers->publications, decode_u32(&in));
    return publication && slice_equal(publication->bulks->bytes, bulks) ? publication : NULL;
}
