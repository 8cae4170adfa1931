#include "tests/sim/resume/deliveries.h"

#include "tests/sim/checker.h"
#include "tests/sim/resume/topics.h"

/* How long a settled cluster may take to deliver, and to act on the end of a member that only
 * silence shows. Its last frames may themselves come a minute late. */
#define DELIVERY_US (5 * SECOND_US)
#define UNSEEN_END_US (150 * SECOND_US)

/* What a stream has last had from one source. */
struct latest {
    const struct publication *on_topic[SIM_TOPICS];
    const struct publication *replayed; /* to the last request */
};

void deliveries_init(struct stream *stream)
{
    stream->record.latest = RING_OF(struct latest);
}

_Noreturn static void fail(const struct stream *stream, enum sim_topic topic, const char *promise,
                           const struct publication *publication, const char *how)
{
    checker_fail(process_of(stream), "%s: #%zu on %s, for %s on stream %zu, %s", promise,
                 publication->id, topics_label(topic), stream->subscriber->name, stream->id, how);
}

static bool is_lacking(const struct sim_subscriber *subscriber, enum sim_topic topic,
                       const struct publication *publication)
{
    const struct claim *claim = &subscriber->claims[topic];
    const struct reading *reading = &publication->readings[subscriber->id][topic];
    return claim->state == CLAIM_RECORDED && publication->sent_step > claim->since_step &&
           reading->count == 0 && !reading->is_excused;
}

/* Within one subscription on one connection, a source's messages come one after the other. */
static void check_sequence(struct stream *stream, enum sim_topic topic, const struct sent *sent)
{
    const struct publication *publication = sent->publication;
    struct latest *latest = table_at(&stream->record.latest, publication->source->id);
    const struct publication *last = latest->on_topic[topic];
    if (last && last->id >= publication->id)
        fail(stream, topic, "twice", publication, "comes again, or after a later one");
    if (last && last != publication->previous[topic])
        fail(stream, topic, "gap", publication->previous[topic], "is passed over");
    latest->on_topic[topic] = publication;

    if (sent->kind == REPLY_LIVE) {
        stream->record.live |= ONLY(topic);
        return;
    }
    if (stream->record.live & ONLY(topic))
        fail(stream, topic, "order", publication, "is replayed after a live message");
    if (latest->replayed && latest->replayed->id > publication->id)
        fail(stream, topic, "order", publication, "is replayed after a later one");
    latest->replayed = publication;
}

static void check_gap(const struct stream *stream, enum sim_topic topic,
                      const struct publication *publication)
{
    const struct sim_subscriber *subscriber = stream->subscriber;
    const struct publication *earlier = publication->previous[topic];
    while (earlier && earlier->readings[subscriber->id][topic].is_excused)
        earlier = earlier->previous[topic];
    if (earlier && is_lacking(subscriber, topic, earlier))
        fail(stream, topic, "gap", earlier, "has not come, and a later one has");
}

static void check_repeat(const struct stream *stream, enum sim_topic topic,
                         const struct publication *publication)
{
    const struct sim_subscriber *subscriber = stream->subscriber;
    const struct reading *reading = &publication->readings[subscriber->id][topic];
    /* A new subscription on a node that is catching up may get messages from before it. */
    if (!reading->stream || subscriber->claims[topic].state != CLAIM_RECORDED ||
        publication->sent_step < subscriber->claims[topic].since_step)
        return;
    struct stream_record *earlier = &reading->stream->record;
    /* A message that only a replay brought, and that its node never got, is in no safe position. */
    if (!(publication->run_by & process_bit(process_of(reading->stream))))
        return;
    if (earlier->is_exact && stream->id <= earlier->exact_until)
        fail(stream, topic, "drain", publication, "is repeated");
    if (reading->sent_us < earlier->safe_us)
        fail(stream, topic, "repeat", publication, "is from long before the overlap");
    earlier->repeated = publication;
}

static void begin_subscriptions(struct stream *stream, unsigned topics)
{
    stream->record.live &= ~topics;
    struct latest *latest;
    for (size_t i = 0; (latest = ring_at(&stream->record.latest, i)); i++) {
        latest->replayed = NULL;
        FOR_EACH_TOPIC (topic, topics)
            latest->on_topic[topic] = NULL;
    }
}

void deliveries_on_read(struct stream *stream, const struct sent *sent)
{
    if (sent->kind == REPLY_SUBSCRIBED)
        begin_subscriptions(stream, sent->topics);
    FOR_EACH_TOPIC (topic, sent->publication ? sent->topics : 0) {
        struct publication *publication = sent->publication;
        sim_trace(process_of(stream), "%s reads #%zu on %s%s", stream->subscriber->name,
                  publication->id, topics_label(topic),
                  sent->kind == REPLY_REPLAYED ? ", replayed" : "");
        if (!(publication->topics & ONLY(topic)))
            fail(stream, topic, "integrity", publication, "does not match");
        check_sequence(stream, topic, sent);
        check_gap(stream, topic, publication);
        check_repeat(stream, topic, publication);
        struct reading *reading = &publication->readings[stream->subscriber->id][topic];
        reading->stream = stream;
        reading->sent_us = sent->sent_us;
        reading->count++;
    }
}

/* The exceptions of docs/guarantees.md: a publish that was never answered, and an origin that ended
 * without having been a member. */
static bool is_promised(const struct stream *stream, enum sim_topic topic,
                        const struct publication *publication)
{
    const struct process *origin = publication->source->server->process;
    return origin->is_running ||
           (publication->is_answered &&
            checker_was_member(process_of(stream), stream->subscriber->claims[topic].since_step,
                               origin));
}

bool deliveries_are_awaited(const struct sim_subscriber *subscriber, uint64_t waited_us)
{
    const struct publication *publication;
    for (size_t i = 0; (publication = pointers_at(&subscriber->sim->subscribers->publications, i));
         i++) {
        FOR_EACH_TOPIC (topic, publication->topics & subscriber->subscribed) {
            if (!is_lacking(subscriber, topic, publication) ||
                !is_promised(subscriber->stream, topic, publication))
                continue;
            bool is_running = publication->source->server->process->is_running;
            if (waited_us > (is_running ? DELIVERY_US : UNSEEN_END_US))
                fail(subscriber->stream, topic, "gap", publication, "never comes");
            return true;
        }
    }
    return false;
}
