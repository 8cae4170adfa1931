#include "server/pubsub/resumable.h"

#include "common/memory.h"
#include "server/client/replies.h"
#include "server/net/receipt.h"

/* A replay pauses while the outbox has this much. */
#define REPLAY_OUTBOX_SIZE (256 * KIB)

struct resumable {
    struct resumables *all;
    struct client *client;
    struct resume_session *session;
    struct receipt receipt;
    struct pending_reply *pending; /* while the session is busy */
    uint64_t subscribed_us;        /* when that began */
    bool is_handed_over;
};

struct awaited_round {
    struct pending_reply *pending;
    uint64_t round;
};

static struct client *client_behind(void *resumable)
{
    return ((struct resumable *)resumable)->client;
}

static uint64_t now_us(const struct resumables *resumables)
{
    return resumables->runner->loop->now_us;
}

/* Lets the confirmations go, which are queued behind the first pending reply. */
static void on_recorded(void *context)
{
    struct resumable *resumable = context;
    struct pending_reply *first = resumable->pending;
    resumable->pending = replies_defer(resumable->client);
    replies_complete(first);
}

static void on_missed(void *context, struct topic_id topic, struct slice bulks)
{
    struct resumable *resumable = context;
    fanout_send(resumable->all->fanout, resumable->client, topic.kind, topic.name, bulks);
}

static void on_held(void *resumable, struct slice bytes)
{
    connection_send(&client_behind(resumable)->connection, SLICE(""), bytes);
}

static void on_afresh(void *context, struct topic_id id)
{
    struct resumable *resumable = context;
    struct topic *topic = registry_find(resumable->all->fanout->registry, id.kind, id.name);
    topic_find(topic, resumable->client)->since_us = resumable->subscribed_us;
}

static void on_caught_up(void *context, bool has_resumed)
{
    struct resumable *resumable = context;
    struct pending_reply *pending = resumable->pending;
    if (has_resumed)
        resumable->client->subscriber->since_us = 0;
    resumable->client->command_memory = 0;
    resumable->pending = NULL;
    replies_complete(pending);
}

static void set_intercepting(void *resumable, bool is_intercepting)
{
    client_behind(resumable)->is_intercepted = is_intercepting;
}

static void cut(void *resumable, const char *reason)
{
    struct client *client = client_behind(resumable);
    client_log_cut(client, STAT_CUT_RESUME, reason);
    connection_close(&client->connection);
}

static bool has_room(void *resumable)
{
    const struct connection *connection = &client_behind(resumable)->connection;
    return connection->outbox.size < MIN(REPLAY_OUTBOX_SIZE, connection->net->max_outbox_size / 4);
}

static bool ask_receipt(void *context)
{
    struct resumable *resumable = context;
    receipt_ask(&resumable->receipt, &resumable->client->connection);
    return !resumable->client->is_corked;
}

static bool has_receipt(void *context)
{
    struct resumable *resumable = context;
    return receipt_has_come(&resumable->receipt, &resumable->client->connection);
}

static void list_topics(void *resumable, struct buffer *list)
{
    struct subscriber *subscriber = client_behind(resumable)->subscriber;
    for (enum topic_kind kind = 0; subscriber && kind < TOPIC_KINDS; kind++)
        for (uint32_t i = 0; i < subscriber->topics[kind].count; i++)
            topic_id_append(
                list,
                (struct topic_id){kind, topic_name(*topic_list_at(&subscriber->topics[kind], i))});
}

static void on_batch(void *context, struct slice records, const struct batch_run *run)
{
    struct resumables *resumables = context;
    resume_on_batch(resumables->resume, records, run, now_us(resumables));
}

void resumables_init(struct resumables *resumables, const struct resume_options *options,
                     struct batch_runner *runner, struct fanout *fanout,
                     struct absentees *absentees)
{
    static const struct resume_callbacks callbacks = {
        on_recorded, on_missed, on_held,     on_afresh,   on_caught_up, set_intercepting,
        cut,         has_room,  ask_receipt, has_receipt, list_topics};
    if (options->window_us == 0)
        return;
    *resumables = (struct resumables){.resume = resume_new(options, &callbacks, &runner->functions),
                                      .runner = runner,
                                      .fanout = fanout,
                                      .absentees = absentees,
                                      .awaited = RING_OF(struct awaited_round)};
    runner->on_batch = on_batch;
    runner->observer = resumables;
    runner->observes_records = resume_holder(resumables->resume) != NULL;
    uv_timer_init(&runner->loop->uv, &resumables->timer);
}

void resumables_close(struct resumables *resumables)
{
    if (resumables->resume)
        uv_close((uv_handle_t *)&resumables->timer, NULL);
}

void resumables_fini(struct resumables *resumables)
{
    if (resumables->resume)
        resume_free(resumables->resume);
    ring_fini(&resumables->awaited);
}

static void on_progress(struct batch *batch)
{
    struct resumables *resumables = batch->owner;
    if (!batch_is_complete(batch))
        return;
    batch_merge_results(batch);
    resume_on_answers(resumables->resume, buffer_slice(&batch->result.names), now_us(resumables));
    batch_free(batch);
    resumables->has_work = true;
}

static void complete_awaited(struct resumables *resumables)
{
    const struct awaited_round *oldest;
    while ((oldest = ring_at(&resumables->awaited, 0)) &&
           oldest->round <= resume_settled_round(resumables->resume)) {
        struct pending_reply *pending = oldest->pending;
        ring_pop(&resumables->awaited);
        replies_complete(pending);
    }
}

static void on_timer(uv_timer_t *timer)
{
    struct resumables *resumables = CONTAINER_OF(timer, struct resumables, timer);
    resumables->timer_us = 0;
}

static void wake_at(struct resumables *resumables, uint64_t next_us)
{
    if (next_us <= now_us(resumables)) {
        resumables->has_work = true;
    } else if (next_us != UINT64_MAX && next_us != resumables->timer_us) {
        resumables->timer_us = next_us;
        uv_timer_start(&resumables->timer, on_timer,
                       (next_us - now_us(resumables)) / MILLISECOND_US + 1, 0);
    }
}

void resumables_advance(struct resumables *resumables)
{
    struct resume *resume = resumables->resume;
    if (!resume)
        return;
    resumables->has_work = false;
    batch_runner_catch_up(resumables->runner);
    complete_awaited(resumables);
    wake_at(resumables, resume_advance(resume, now_us(resumables)));
    absentees_update(resumables->absentees, resume_holder(resume), now_us(resumables));

    struct buffer records = {0};
    size_t count = resume_take_calls(resume, &records, now_us(resumables));
    if (count == 0)
        return;
    struct batch *batch = batch_new(resumables->runner, false, on_progress, resumables);
    batch->record_count = count;
    batch_start(batch, &records, 0, true);
}

bool resumables_have_work(const struct resumables *resumables)
{
    return resumables->has_work;
}

void resumables_begin_drain(struct resumables *resumables)
{
    if (resumables->resume)
        resume_begin_drain(resumables->resume);
}

bool resumables_are_idle(const struct resumables *resumables)
{
    return !resumables->resume ||
           (resume_is_idle(resumables->resume) && resumables->awaited.count == 0);
}

bool resumables_serve(const struct resumables *resumables, const struct client *client)
{
    return resumables->resume && client->name &&
           strncmp(client->name, RESUMABLE_PREFIX, strlen(RESUMABLE_PREFIX)) == 0;
}

static void await_members(struct resumables *resumables, struct pending_reply *pending)
{
    *(struct awaited_round *)ring_push(&resumables->awaited) =
        (struct awaited_round){pending, resume_next_round(resumables->resume)};
    resumables->has_work = true;
}

static void end(struct client *client, enum resume_ending ending)
{
    struct resumable *resumable = client->resumable;
    resume_end(resumable->session, ending, now_us(resumable->all));
    resumable->all->has_work = true;
    if (resumable->pending) {
        /* Its confirmations, or what it has had of a replay, would promise too much. */
        connection_close(&client->connection);
        await_members(resumable->all, resumable->pending);
    }
    client->resumable = NULL;
    client->is_intercepted = false;
    free(resumable);
}

/* Or they could be taken for the new session's, and lose what its replays have covered. */
static void unnumber_subscriptions(struct client *client)
{
    struct subscriber *subscriber = client->subscriber;
    for (enum topic_kind kind = 0; subscriber && kind < TOPIC_KINDS; kind++)
        for (uint32_t i = 0; i < subscriber->topics[kind].count; i++)
            topic_find(*topic_list_at(&subscriber->topics[kind], i), client)->number = 0;
}

void resumable_identify(struct resumables *resumables, struct client *client)
{
    struct buffer identity = {0};
    if (resumables_serve(resumables, client))
        absentees_write_identity(&identity, client_user_name(client), client->name);
    if (client->resumable &&
        !slice_equal(resume_identity(client->resumable->session), buffer_slice(&identity)))
        end(client, ENDING_QUIT);
    if (!client->resumable && identity.size > 0) {
        unnumber_subscriptions(client);
        client->resumable = NEW(struct resumable);
        *client->resumable =
            (struct resumable){resumables, client,
                               .session = resume_open(resumables->resume, buffer_slice(&identity),
                                                      client->resumable, now_us(resumables))};
    }
    buffer_fini(&identity);
}

void resumable_subscribe(struct client *client, struct topic_id topic,
                         struct subscription *subscription)
{
    struct resumable *resumable = client->resumable;
    /* Those batches count as run before the subscription, since they will not be run for it. */
    batch_runner_catch_up(resumable->all->runner);
    if (!resumable->pending) {
        resumable->pending = replies_defer(client);
        resumable->subscribed_us = subscription->since_us;
    }
    subscription->since_us = 0;
    subscription->number = resume_subscribe(resumable->session, topic, resumable->subscribed_us);
}

bool resumable_may_subscribe(const struct client *client)
{
    return resume_may_subscribe(client->resumable->session);
}

void resumable_unsubscribe(struct client *client, struct topic_id topic)
{
    resume_unsubscribe(client->resumable->session, topic);
}

void resumable_await_members(struct client *client)
{
    await_members(client->resumable->all, replies_defer(client));
}

void resumable_quit(struct client *client)
{
    struct resumables *resumables = client->resumable->all;
    end(client, ENDING_QUIT);
    await_members(resumables, replies_defer(client));
}

void resumable_leave(struct client *client)
{
    if (!client->resumable->is_handed_over)
        end(client, ENDING_BROKEN);
}

bool resumable_hand_over(struct client *client)
{
    struct resumable *resumable = client->resumable;
    if (!resume_hand_over(resumable->session, now_us(resumable->all)))
        return false;
    resumable->is_handed_over = client->connection.awaits_close = true;
    /* It must not be back before the holders know to wait for its ending. */
    await_members(resumable->all, resumable->pending ? resumable->pending : replies_defer(client));
    resumable->pending = NULL;
    return true;
}

void resumable_free(struct client *client)
{
    end(client, client->connection.was_read_out ? ENDING_DRAINED : ENDING_BROKEN);
}

bool resumable_intercept(const struct subscription *subscription, struct stamp stamp,
                         struct slice head, struct slice body)
{
    struct client *client = subscription->client;
    struct connection *connection = &client->connection;
    struct resume_session *session = client->resumable->session;
    if (resume_held_size(session) >= connection->net->max_outbox_size &&
        connection_is_sending(connection))
        connection_cut(connection, STAT_CUT_OUTBOX);
    if (!connection_is_sending(connection))
        return true;
    if (!resume_intercept(session, subscription->number, stamp, head, body))
        return false;
    if (resume_is_busy(session)) {
        client->command_memory = resume_held_size(session);
        client_count_memory(client);
        net_check_memory(connection->net);
    }
    return true;
}

const char *resumable_state(const struct client *client)
{
    const struct resume_session *session = client->resumable->session;
    if (resume_is_busy(session))
        return "replaying";
    enum stat_id outcome = resume_outcome(session);
    return outcome == STAT_COUNT || outcome == STAT_RESUME_UNKNOWN
               ? "new"
               : stat_descriptions[outcome].reason;
}
