#include "tests/sim/resume/endpoint.h"

#include "tests/sim/checker.h"
#include "tests/sim/process.h"
#include "tests/sim/resume/claims.h"
#include "tests/sim/resume/outcomes.h"
#include "tests/sim/resume/stream.h"
#include "tests/sim/resume/topics.h"

/* A replay pauses while so many replies are unacknowledged. */
#define REPLAY_OUTBOX_COUNT 4

/* What resume_intercept() is given in the place of a message's bytes. */
struct delivery {
    struct publication *publication;
    unsigned topics;
};

static uint64_t now_us(const struct stream *stream)
{
    return process_now_us(process_of(stream));
}

static void send_reply(struct stream *stream, enum reply_kind kind, unsigned topics,
                       struct publication *publication)
{
    if (!stream->endpoint.is_cut)
        stream_send(stream, (struct sent){kind, topics, publication, 0, 0});
}

static void on_recorded(void *context)
{
    struct stream *stream = context;
    claims_on_recorded(stream);
    send_reply(stream, REPLY_SUBSCRIBED, stream->endpoint.requested, NULL);
}

static void on_missed(void *context, struct topic_id id, struct slice bulks)
{
    struct stream *stream = context;
    struct publication *publication = publication_find(sim_of(stream->worker), bulks);
    if (!publication)
        checker_fail(process_of(stream), "integrity: replays a message that nobody published");
    outcomes_on_replay(stream, topics_find(id), publication);
    send_reply(stream, REPLY_REPLAYED, ONLY(topics_find(id)), publication);
}

static void on_held(void *stream, struct slice bytes)
{
    struct delivery delivery;
    CHECK(bytes.size == sizeof(delivery));
    memcpy(&delivery, bytes.data, bytes.size);
    send_reply(stream, REPLY_LIVE, delivery.topics, delivery.publication);
}

static void on_afresh(void *context, struct topic_id id)
{
    struct stream *stream = context;
    stream->endpoint.since_us[topics_find(id)] = stream->endpoint.requested_us;
    outcomes_on_afresh(stream, topics_find(id));
}

static void on_caught_up(void *context, bool has_resumed)
{
    struct stream *stream = context;
    sim_trace(process_of(stream), "stream %zu has caught up%s", stream->id,
              has_resumed ? ", and has resumed" : "");
    claims_on_caught_up(stream);
    if (has_resumed)
        stream->endpoint.subscriber_since_us = 0;
    stream->endpoint.requested = 0;
}

static void set_intercepting(void *stream, bool is_intercepting)
{
    ((struct stream *)stream)->endpoint.is_intercepted = is_intercepting;
}

static void cut(void *context, const char *reason)
{
    struct stream *stream = context;
    sim_trace(process_of(stream), "cuts stream %zu: %s", stream->id, reason);
    stream->endpoint.is_cut = true;
    process_wake(process_of(stream));
}

static bool has_room(void *context)
{
    const struct stream *stream = context;
    return stream->sent.count - stream->acknowledged < REPLAY_OUTBOX_COUNT;
}

static bool ask_receipt(void *context)
{
    struct stream *stream = context;
    stream->endpoint.receipt = stream->sent.count;
    return true;
}

static bool has_receipt(void *context)
{
    const struct stream *stream = context;
    return !stream->endpoint.is_cut && stream->acknowledged >= stream->endpoint.receipt;
}

static void list_topics(void *stream, struct buffer *list)
{
    FOR_EACH_TOPIC (topic, ((struct stream *)stream)->endpoint.topics)
        topic_id_append(list, topics_id(topic));
}

const struct resume_callbacks endpoint_callbacks = {
    on_recorded, on_missed, on_held,     on_afresh,   on_caught_up, set_intercepting,
    cut,         has_room,  ask_receipt, has_receipt, list_topics};

static void end_session(struct stream *stream, enum resume_ending ending)
{
    struct endpoint *endpoint = &stream->endpoint;
    if (!endpoint->session)
        return;
    sim_trace(process_of(stream), "ends the session of stream %zu as %d", stream->id, ending);
    resume_end(endpoint->session, ending, now_us(stream));
    stream->record.ended_us = sim_of(stream->worker)->now_us;
    endpoint->session = NULL;
    endpoint->is_intercepted = false;
    endpoint->is_cut |= endpoint->requested != 0;
    endpoint->requested = 0;
}

static void await_members(struct stream *stream)
{
    stream->endpoint.awaited_round = resume_next_round(stream->worker->resume);
}

/* It gets no more messages, and is half-closed after its last reply. */
static void finish(struct stream *stream)
{
    if (!stream->endpoint.is_handed_over)
        end_session(stream, ENDING_BROKEN);
    stream->endpoint.topics = 0;
    stream->endpoint.is_finishing = true;
    process_wake(process_of(stream));
}

static void subscribe(struct stream *stream, unsigned topics)
{
    struct endpoint *endpoint = &stream->endpoint;
    if (!endpoint->session)
        endpoint->session = resume_open(stream->worker->resume, slice_of(stream->subscriber->name),
                                        stream, now_us(stream));
    if (!endpoint->topics)
        endpoint->subscriber_since_us = now_us(stream);
    if (!endpoint->requested)
        endpoint->requested_us = now_us(stream);
    claims_on_subscribe(stream, topics);
    endpoint->topics |= topics;
    endpoint->requested |= topics;
    FOR_EACH_TOPIC (topic, topics) {
        endpoint->since_us[topic] = 0;
        endpoint->numbers[topic] =
            resume_subscribe(endpoint->session, topics_id(topic), now_us(stream));
    }
}

static void run_command(struct stream *stream, struct sim_command command)
{
    struct endpoint *endpoint = &stream->endpoint;
    sim_trace(process_of(stream), "runs command %d for %#x on stream %zu", command.kind,
              command.topics, stream->id);
    if (command.kind == SIM_SUBSCRIBE) {
        subscribe(stream, command.topics);
        return;
    }
    endpoint->unsubscribed = endpoint->topics & command.topics;
    endpoint->topics &= ~command.topics;
    if (command.kind == SIM_QUIT) {
        end_session(stream, ENDING_QUIT);
        finish(stream);
    } else {
        FOR_EACH_TOPIC (topic, command.topics)
            resume_unsubscribe(endpoint->session, topics_id(topic));
    }
    await_members(stream);
}

static bool may_run(const struct stream *stream, const struct sim_command *command)
{
    const struct endpoint *endpoint = &stream->endpoint;
    if (command->due_us > sim_of(stream->worker)->now_us || endpoint->is_finishing ||
        endpoint->is_cut || endpoint->awaited_round > 0)
        return false;
    return !endpoint->requested ||
           (command->kind == SIM_SUBSCRIBE && resume_may_subscribe(endpoint->session));
}

static void release(struct stream *stream)
{
    bool is_drained = stream->was_read_out && !stream->endpoint.is_cut && stream->endpoint.session;
    end_session(stream, is_drained ? ENDING_DRAINED : ENDING_BROKEN);
    if (is_drained)
        stream->record.ending_round = stream->worker->round + 1;
    stream->endpoint.topics = 0;
    pointers_remove(&stream->worker->streams, stream);
    stream_close(stream);
}

static void take_turn(struct stream *stream)
{
    struct endpoint *endpoint = &stream->endpoint;
    if (endpoint->awaited_round > 0 &&
        endpoint->awaited_round <= resume_settled_round(stream->worker->resume)) {
        claims_on_told(stream);
        send_reply(stream, REPLY_UNSUBSCRIBED, endpoint->unsubscribed, NULL);
        endpoint->awaited_round = endpoint->unsubscribed = 0;
    }
    const struct sim_command *command;
    while ((command = ring_at(&stream->commands, 0)) && may_run(stream, command)) {
        run_command(stream, *command);
        ring_pop(&stream->commands);
    }
    if (endpoint->is_finishing && endpoint->awaited_round == 0 && !endpoint->is_half_closed) {
        endpoint->is_half_closed = true;
        send_reply(stream, REPLY_END, 0, NULL);
    }
}

static struct stream *find_closed(const struct worker *worker)
{
    struct stream *stream;
    for (size_t i = 0; (stream = pointers_at(&worker->streams, i)); i++)
        if (stream->endpoint.is_cut || stream->hang_up_us <= sim_of(worker)->now_us)
            break;
    return stream;
}

void endpoints_take_turn(struct worker *worker)
{
    struct stream *stream;
    for (size_t i = 0; (stream = pointers_at(&worker->streams, i)); i++)
        take_turn(stream);
    while ((stream = find_closed(worker)))
        release(stream);
}

bool endpoints_have_subscriptions(const struct worker *worker)
{
    const struct stream *stream;
    for (size_t i = 0; (stream = pointers_at(&worker->streams, i)); i++)
        if (stream->endpoint.topics)
            return true;
    return false;
}

static void deliver(struct stream *stream, enum sim_topic topic, struct publication *publication)
{
    struct endpoint *endpoint = &stream->endpoint;
    struct delivery delivery;
    memset(&delivery, 0, sizeof(delivery));
    delivery.publication = publication;
    delivery.topics = ONLY(topic);
    if (!endpoint->is_intercepted ||
        !resume_intercept(endpoint->session, endpoint->numbers[topic], publication->stamp,
                          SLICE(""), (struct slice){(const char *)&delivery, sizeof(delivery)}))
        send_reply(stream, REPLY_LIVE, ONLY(topic), publication);
}

uint32_t endpoints_deliver(struct worker *worker, struct publication *publication,
                           const struct batch_run *run)
{
    uint32_t count = 0;
    struct stream *stream;
    for (size_t i = 0; (stream = pointers_at(&worker->streams, i)); i++) {
        FOR_EACH_TOPIC (topic, stream->endpoint.topics & publication->topics) {
            if (stream->endpoint.since_us[topic] > run->made_us)
                continue;
            deliver(stream, topic, publication);
            count++;
        }
    }
    return count;
}

void endpoints_cut(struct worker *worker, uint64_t until_us)
{
    struct stream *stream;
    for (size_t i = 0; (stream = pointers_at(&worker->streams, i)); i++)
        if (stream->endpoint.topics && stream->endpoint.subscriber_since_us <= until_us)
            finish(stream);
}

static void drain(struct stream *stream)
{
    struct endpoint *endpoint = &stream->endpoint;
    if (endpoint->session) {
        if (!resume_hand_over(endpoint->session, now_us(stream)))
            return;
        sim_trace(process_of(stream), "hands stream %zu over", stream->id);
        endpoint->is_handed_over = true;
        await_members(stream);
    }
    finish(stream);
}

void endpoints_drain(struct worker *worker, size_t may_stay, bool is_overdue)
{
    struct stream *stream;
    for (size_t i = 0; (stream = pointers_at(&worker->streams, i)); i++) {
        bool is_live = !stream->endpoint.is_finishing && !stream->endpoint.is_cut;
        if (is_overdue)
            stream->endpoint.is_cut = true;
        else if (is_live && may_stay > 0)
            may_stay--;
        else if (is_live)
            drain(stream);
    }
}

void endpoints_stop(struct worker *worker)
{
    for (struct stream *stream; (stream = pointers_at(&worker->streams, 0));) {
        stream->endpoint.is_cut = true;
        release(stream);
    }
    ring_fini(&worker->streams);
}
