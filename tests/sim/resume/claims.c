#include "tests/sim/resume/claims.h"

#include "tests/sim/checker.h"
#include "tests/sim/resume/history.h"

/* Two ticks, in which a member is told of the sessions that it lacks. */
#define LEARNING_US (SECOND_US / 2)

/* A tick is a quarter of the overlap. */
uint64_t claims_repeats_us(const struct sim *sim)
{
    return 2 * settings_of(sim)->overlap_us + SLACK_US;
}

static void hear(const struct sim *sim, struct claim *claim)
{
    if (sim->now_us + SLACK_US >= claim->heard_us + settings_of(sim)->window_us)
        claim->lapsed_us = sim->now_us;
    claim->heard_us = sim->now_us;
}

/* Whether all has been acknowledged promptly, by a node that was awake, since `since_us`. */
static bool has_flowed(const struct stream *stream, uint64_t since_us)
{
    const struct sent *next = ring_at(&stream->sent, stream->acknowledged);
    return !stream->endpoint.requested && !stream->endpoint.is_finishing &&
           !stream->endpoint.is_cut &&
           MAX(stream->record.flowing_since_us, process_of(stream)->thawed_us) < since_us &&
           (!next || next->sent_us + MAX_LATENCY_US >= sim_of(stream->worker)->now_us);
}

static bool has_look_up(struct slice records, const struct sim_subscriber *subscriber)
{
    struct record record;
    while (record_next(&records, &record))
        if (record.function == RESUME_LOOK_UP &&
            slice_equal(record.name, slice_of(subscriber->name)))
            return true;
    return false;
}

static uint64_t find_knowing(const struct claim *claim)
{
    if (claim->state != CLAIM_RECORDED)
        return 0;
    return (claim->holders | history_find_run(claim->first_worker, claim->first_sequence) |
            history_find_run(claim->stream->worker, claim->last_sequence)) &
           history_find_hearing(claim->stream->worker, claim->needed_us);
}

void claims_on_round(struct worker *worker, struct slice records)
{
    const struct sim *sim = sim_of(worker);
    uint64_t safe_us = sim->now_us - MIN(claims_repeats_us(sim), sim->now_us);
    struct stream *stream;
    for (size_t i = 0; (stream = pointers_at(&worker->streams, i)); i++) {
        stream->record.is_looking_up = has_look_up(records, stream->subscriber);
        FOR_EACH_TOPIC (topic, stream->record.is_looking_up ? stream->endpoint.requested : 0)
            stream->record.knowing[topic] = find_knowing(&stream->subscriber->claims[topic]);
        stream->record.telling_safe_us = has_flowed(stream, safe_us) ? safe_us : 0;
        for (enum sim_topic topic = 0; topic < SIM_TOPICS && stream_is_current(stream); topic++)
            if (stream->subscriber->claims[topic].stream == stream && stream->endpoint.session)
                hear(sim, &stream->subscriber->claims[topic]);
    }
}

/* A node that did not see a subscription begin holds it once it has been told of it, and the
 * subscriber is safely past all that it had run until then. */
static void need_from(const struct stream *stream, uint64_t needed_us)
{
    uint64_t holders =
        history_find_current(sim_of(stream->worker), needed_us - MIN(LEARNING_US, needed_us));
    if (!(holders & process_bit(process_of(stream))))
        holders = 0;
    /* A fresh start that it had no part in does not tell it whether the last batches of a node
     * that has ended are wanted. */
    uint64_t unsure = history_find_ahead(stream->worker->server);
    for (enum sim_topic topic = 0; topic < SIM_TOPICS; topic++) {
        struct claim *claim = &stream->subscriber->claims[topic];
        if (claim->stream == stream && needed_us > claim->needed_us) {
            claim->needed_us = needed_us;
            claim->holders |= holders & ~unsure;
        }
    }
}

/* Nodes go by the connection that seems to have asked last, until they find that it is not the live
 * one. They can be wrong if a node has been behind since two looked live. */
static bool is_contested(const struct stream *stream)
{
    const struct sim *sim = sim_of(stream->worker);
    return stream->record.is_overtaken ||
           (stream->record.shared && history_was_any_slow(sim, stream->record.opened_us));
}

/* A node that knows of a drain waits for its ending for two member timeouts. One that hears of it
 * only after the next connection has resumed goes on from the last checkpoint, should that break.
 */
static void on_drain_told(struct stream *stream)
{
    if (sim_of(stream->worker)->now_us > stream->left_us + MEMBER_TIMEOUT_US ||
        !stream->record.is_drain_known || is_contested(stream))
        return;
    stream->record.is_exact = true;
    const struct stream *next = stream->subscriber->stream;
    stream->record.exact_until = next && next->record.topics ? next->id : SIZE_MAX;
    need_from(stream, stream->worker->server->drain_started_us);
    if (stream->record.repeated)
        checker_fail(process_of(stream), "drain: #%zu was repeated after stream %zu",
                     stream->record.repeated->id, stream->id);
}

void claims_forfeit(struct stream *stream, unsigned topics)
{
    stream->record.owed &= ~topics;
    FOR_EACH_TOPIC (topic, topics) {
        struct claim *claim = &stream->subscriber->claims[topic];
        if (claim->state == CLAIM_RECORDED && claim->stream->id > stream->id) {
            claim->since_step = ++sim_of(stream->worker)->step;
            claim->holders = 0;
        } else {
            claims_on_waiver(stream->subscriber, ONLY(topic));
        }
    }
}

unsigned claims_recorded(const struct stream *stream, unsigned among)
{
    unsigned topics = 0;
    FOR_EACH_TOPIC (topic, among)
        if (stream->subscriber->claims[topic].state == CLAIM_RECORDED)
            topics |= ONLY(topic);
    return topics;
}

/* If no node in reach has heard of a subscription, or of its node lately, nobody can tell it from
 * a new one. Its own node says so if it comes back, which a story checks. */
static void on_looked_up(struct stream *stream, uint64_t answered_by)
{
    stream->record.in_reach = answered_by;
    FOR_EACH_TOPIC (topic, claims_recorded(stream, stream->endpoint.requested))
        if (!(stream->record.knowing[topic] & answered_by))
            claims_forfeit(stream, ONLY(topic));
}

/* What a round tells binds only once every node has run it: any may be the one that replays. */
void claims_on_settled(struct worker *worker, struct stamp stamp, uint64_t answered_by)
{
    worker->server->answered_worker = worker;
    worker->settled_sequence = stamp.sequence;
    worker->is_round_known =
        (history_find_running(sim_of(worker)) & ~history_find_run(worker, stamp.sequence)) == 0;
    struct stream *stream;
    for (size_t i = 0; (stream = pointers_at(&sim_of(worker)->subscribers->streams, i)); i++) {
        struct stream_record *record = &stream->record;
        if (stream->worker == worker && record->is_looking_up)
            on_looked_up(stream, answered_by);
        if (stream->worker != worker || !worker->is_round_known)
            continue;
        if (stream_is_current(stream) && !is_contested(stream))
            record->safe_us = MAX(record->safe_us, record->telling_safe_us);
        need_from(stream, record->safe_us);
        if (record->ending_round == worker->round)
            on_drain_told(stream);
    }
}

void claims_on_waiver(struct sim_subscriber *subscriber, unsigned topics)
{
    FOR_EACH_TOPIC (topic, topics)
        if (subscriber->claims[topic].state == CLAIM_RECORDED)
            subscriber->claims[topic].state = CLAIM_UNSURE;
}

/* A node that is behind may hear of an earlier connection after this one, and keep what that had.
 */
void claims_on_told(struct stream *stream)
{
    stream->record.is_drain_known =
        stream->endpoint.is_handed_over && stream->worker->is_round_known;
    FOR_EACH_TOPIC (topic, stream->endpoint.unsubscribed & ~stream->record.shared)
        if (stream_is_current(stream) && stream->worker->is_round_known &&
            !history_was_any_slow(sim_of(stream->worker), stream->record.opened_us))
            stream->subscriber->claims[topic].state = CLAIM_NONE;
}

/* Whether the stream's node has heard the last of an earlier connection. */
static bool has_heard_end(const struct stream *stream, const struct stream *earlier)
{
    const struct worker *worker = earlier->worker;
    return !earlier->endpoint.session &&
           history_has_run_until(stream->worker->server, worker, earlier->record.ended_us);
}

/* Even a command that its client no longer waits for asks for the topics again. */
static void note_rivals(struct stream *stream, unsigned topics)
{
    struct stream *other;
    for (size_t i = 0; (other = pointers_at(&sim_of(stream->worker)->subscribers->streams, i));
         i++) {
        if (other->subscriber != stream->subscriber)
            continue;
        other->record.unwanted &= ~topics;
        if (other->id > stream->id) {
            other->record.shared |= topics;
            other->record.is_overtaken = true;
        } else if (other != stream && !has_heard_end(stream, other)) {
            stream->record.shared |= other->record.topics;
        }
    }
}

void claims_on_subscribe(struct stream *stream, unsigned topics)
{
    struct stream_record *record = &stream->record;
    record->requested_us = sim_of(stream->worker)->now_us;
    if (!record->topics)
        record->opened_us = record->requested_us;
    record->topics |= topics;
    note_rivals(stream, topics);
    FOR_EACH_TOPIC (topic, topics) {
        struct claim *claim = &stream->subscriber->claims[topic];
        if (claim->state == CLAIM_RECORDED)
            record->owed |= ONLY(topic);
        if (claim->state != CLAIM_NONE)
            continue;
        record->unwanted |= ONLY(topic);
        claim->state = CLAIM_UNSURE;
    }
}

static void record_claims(struct stream *stream, unsigned topics)
{
    struct sim *sim = sim_of(stream->worker);
    const struct sim_subscriber *subscriber = stream->subscriber;
    if (!stream_is_current(stream) || subscriber->is_quitting)
        return;
    FOR_EACH_TOPIC (topic, topics & subscriber->subscribed) {
        struct claim *claim = &stream->subscriber->claims[topic];
        if (claim->state != CLAIM_RECORDED) {
            stream->record.owed &= ~ONLY(topic);
            *claim = (struct claim){.state = CLAIM_RECORDED,
                                    .since_step = ++sim->step,
                                    .first_worker = stream->worker,
                                    .first_sequence = stream->worker->settled_sequence,
                                    .needed_us = stream->record.requested_us,
                                    .heard_us = stream->record.requested_us};
        }
        if (claim->stream && claim->stream != stream)
            claim->was_overtaken = claim->stream->record.is_overtaken;
        claim->stream = stream;
        claim->last_sequence = stream->worker->settled_sequence;
    }
}

void claims_on_recorded(struct stream *stream)
{
    if (!stream_is_current(stream))
        note_rivals(stream, stream->endpoint.requested);
    record_claims(stream, stream->endpoint.requested);
}

void claims_on_caught_up(struct stream *stream)
{
    struct stream_record *record = &stream->record;
    record->flowing_since_us = sim_of(stream->worker)->now_us;
    record_claims(stream, stream->endpoint.requested);
    FOR_EACH_TOPIC (topic, record->afresh)
        if (stream->subscriber->claims[topic].stream == stream)
            stream->subscriber->claims[topic].holders =
                record->in_reach &
                history_find_run(stream->worker, stream->worker->settled_sequence);
    record->owed = record->afresh = 0;
}
