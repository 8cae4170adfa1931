#include "server/pubsub/resume/holder_functions.h"

#include "server/pubsub/resume/chunk.h"
#include "server/pubsub/resume/takeover.h"

static struct resume_answer begin_answer(const struct holder_call *context, enum answer_type type)
{
    return (struct resume_answer){
        .type = type, .session = context->call.session, .holder = context->ledger->options->holder};
}

/* NULL if there is no room. */
static struct held_session *find_or_add_session(const struct holder_call *context, bool is_partial)
{
    struct holder *holder = context->holder;
    struct held_session *session = ledger_find_session(context->ledger, context->call.session);
    if (!session) {
        session =
            ledger_add_session(context->ledger, context->call.session, context->call.identity);
        if (!session)
            return NULL;
        session->source = context->run->stamp.source;
        session->opened_us = context->opened_us;
        session->is_local = !context->run->is_foreign;
        session->is_partial = is_partial;
        if (holder->snapshots.count == 0)
            holder_take_snapshot(holder);
    }
    ledger_hear(context->ledger, session, holder->now_us);
    return session;
}

/* After a loss, what came before a source was first heard may have been wanted too. */
static bool has_hole_after(const struct holder *holder, struct mark start)
{
    const struct sources *sources = holder->sources;
    for (size_t i = 0; i < sources->count; i++) {
        uint64_t id = sources->each[i].last.source;
        uint64_t sequence = position_get(start.position, id);
        bool has_missed = start.offset < holder->loss_offset
                              ? sequence < sources->each[i].missed
                              : source_has_missed_after(&sources->each[i], sequence);
        if (has_missed && sources_find_recent(sources, id, holder->now_us))
            return true;
    }
    return false;
}

static unsigned describe_ending(const struct held_session *session)
{
    if (!session->has_ended)
        return ANSWER_OVERLAPS | ANSWER_LOOKS_LIVE;
    if (session->ending == ENDING_DRAINING)
        return ANSWER_OVERLAPS | ANSWER_DRAINING;
    return session->ending == ENDING_DRAINED ? 0 : ANSWER_OVERLAPS;
}

/* The offer's position becomes the least of those that its subscriptions start from. */
static void add_to_offer(const struct holder_call *context, struct resume_answer *offer,
                         const struct held_subscription *subscription)
{
    const struct holder *holder = context->holder;
    struct mark start = ledger_start(context->ledger, subscription, holder->now_us);
    offer->flags |= subscription->session->id == context->call.session
                        ? ANSWER_OVERLAPS
                        : describe_ending(subscription->session);
    offer->flags |=
        backlog_check(&context->ledger->backlog, subscription->topic, start, holder->now_us);
    if (start.offset < holder->loss_offset)
        offer->flags |= ANSWER_IN_DOUBT;
    if (!start.position || (start.position != offer->position && has_hole_after(holder, start)))
        offer->flags |= ANSWER_INCOMPLETE;
    position_set(&offer->position, offer->position ? position_min(offer->position, start.position)
                                                   : position_ref(start.position));
    position_unref(start.position);
}

/* What is published between the offer and the subscription must not be missed. */
static void add_tentative(const struct holder_call *context, struct resume_answer *offer,
                          struct held_session *session, struct topic_id topic,
                          struct held_subscription *subscription)
{
    struct ledger *ledger = context->ledger;
    if (!subscription && !(subscription = ledger_add(ledger, session->identity, topic)))
        return;
    struct mark here = {sources_position(context->holder->sources), ledger->backlog.head};
    ledger_assign(ledger, subscription, session, here, HELD_TENTATIVE, true);
    /* A client that has done without the topic for so long does not expect to resume it. */
    if (context->call.age_us < ledger->options->window_us &&
        expired_has(&context->holder->expired, held_subscription_hash(subscription)))
        offer->flags |= ANSWER_EXPIRED;
}

static void look_up(const struct holder_call *context)
{
    struct holder *holder = context->holder;
    struct resume_answer offer = begin_answer(context, ANSWER_OFFER);
    offer.offset = context->ledger->backlog.head;
    offer.flags = holder->is_stopping ? ANSWER_STOPPING : 0;
    struct held_identity *identity = ledger_find_identity(context->ledger, context->call.identity);
    struct held_session *session = find_or_add_session(context, !context->call.kind);
    if (identity && identity->has_subscribed)
        offer.flags |= ANSWER_KNOWS_IDENTITY;
    else if (session && expired_has(&holder->expired, session->identity->hash))
        offer.flags |= ANSWER_EXPIRED;

    struct buffer found = {0};
    struct topic_id topic;
    for (struct slice list = context->call.list; topic_id_next(&list, &topic);) {
        struct held_subscription *subscription =
            identity ? ledger_find(context->ledger, identity, topic) : NULL;
        encode_u8(&found, held_subscription_is_made(subscription));
        if (held_subscription_is_made(subscription))
            add_to_offer(context, &offer, subscription);
        else if (session)
            add_tentative(context, &offer, session, topic, subscription);
    }
    struct position *here = sources_position(holder->sources);
    if (session) {
        position_set(&session->looked_up.position, position_ref(here));
        session->looked_up.offset = offer.offset;
    }
    position_set(&offer.position, position_max(here, offer.position));
    offer.body = buffer_slice(&found);
    resume_answer_push(context->run->result, &offer);
    position_unref(offer.position);
    position_unref(here);
    buffer_fini(&found);
}

static void subscribe(const struct holder_call *context)
{
    struct held_session *session = find_or_add_session(context, true);
    if (session)
        takeover_subscribe(context, session);
}

static void unsubscribe(const struct holder_call *context)
{
    struct held_session *session = ledger_find_session(context->ledger, context->call.session);
    struct topic_id topic;
    for (struct slice list = context->call.list; session && topic_id_next(&list, &topic);) {
        struct held_subscription *subscription =
            ledger_find(context->ledger, session->identity, topic);
        if (subscription && subscription->session == session)
            ledger_remove(context->ledger, subscription);
    }
}

static void fetch(const struct holder_call *context)
{
    struct holder *holder = context->holder;
    const struct resume_call *call = &context->call;
    if (call->holder != context->ledger->options->holder)
        return;
    struct resume_answer chunk = begin_answer(context, ANSWER_CHUNK);
    struct buffer body = {0};
    chunk.offset = call->start;
    if (holder->chunk_allowance > 0 &&
        backlog_file_until(&context->ledger->backlog, call->end, &holder->filing_allowance))
        chunk_write(holder, call, holder->chunk_allowance, &body, &chunk);
    holder->chunk_allowance -= MIN(body.size, holder->chunk_allowance);
    chunk.body = buffer_slice(&body);
    resume_answer_push(context->run->result, &chunk);
    position_unref(chunk.position);
    buffer_fini(&body);
}

static void checkpoint(const struct holder_call *context)
{
    struct mark safe = holder_locate(context->holder, context->call.position);
    struct resume_answer lacking = begin_answer(context, ANSWER_LACKING);
    struct buffer ids = {0};
    for (struct decoder in = {.rest = context->call.list}; in.rest.size > 0;) {
        uint64_t id = decode_u64(&in);
        struct held_session *session = ledger_find_session(context->ledger, id);
        if (session)
            ledger_hear(context->ledger, session, context->holder->now_us);
        if (session && safe.position)
            ledger_set_safe(session, safe);
        if ((!session || session->is_partial || session->is_asked) &&
            ledger_has_room(context->ledger, BUDGET_SMALL_SIZE))
            encode_u64(&ids, id);
    }
    lacking.body = buffer_slice(&ids);
    if (ids.size > 0)
        resume_answer_push(context->run->result, &lacking);
    buffer_fini(&ids);
}

static void end(const struct holder_call *context)
{
    struct held_session *session = ledger_find_session(context->ledger, context->call.session);
    if (!session)
        return;
    /* Nothing shows that its client was still there, so what it gives up may be another's. */
    if (!session->safe.position &&
        (context->call.kind == ENDING_QUIT || session->subscription_count == 0))
        held_identity_ask_displaced(session->identity);
    if (context->call.kind == ENDING_QUIT) {
        takeover_quit(context, session);
        return;
    }
    session->has_ended = true;
    session->ending = context->call.kind;
    ledger_hear(context->ledger, session, context->holder->now_us);
    if (session->ending == ENDING_DRAINED)
        ledger_set_safe(session, holder_locate(context->holder, context->call.position));
    ledger_remove_if_spent(context->ledger, session);
}

static void advance(const struct holder_call *context)
{
    struct held_session *session = ledger_find_session(context->ledger, context->call.session);
    /* The last position that was moved on, and where to. Most of the topics share one. */
    struct position *before = NULL;
    struct position *after = NULL;
    struct topic_id topic;
    for (struct slice list = context->call.list; session && topic_id_next(&list, &topic);) {
        struct held_subscription *held = ledger_find(context->ledger, session->identity, topic);
        if (!held || held->session != session || !held->from.position)
            continue;
        if (held->from.position != before) {
            position_set(&before, position_ref(held->from.position));
            position_set(&after, position_max(before, context->call.position));
        }
        position_set(&held->from.position, position_ref(after));
    }
    position_unref(before);
    position_unref(after);
}

static uint32_t run_call(void *owner, const struct record *record, const struct batch_run *run)
{
    static void (*const handlers[])(const struct holder_call *context) = {
        look_up, subscribe, unsubscribe, fetch, checkpoint, end, advance};
    struct holder *holder = owner;
    struct holder_call context = {holder, &holder->ledger, run, resume_call_decode(record),
                                  .made_us = MIN(run->made_us, holder->now_us)};
    context.opened_us = context.made_us - MIN(context.call.age_us, context.made_us);
    handlers[record->function - RESUME_LOOK_UP](&context);
    position_unref(context.call.position);
    return 0;
}

void holder_functions_add(struct function_table *functions, struct holder *holder)
{
    for (unsigned number = RESUME_LOOK_UP; number <= RESUME_ADVANCE; number++)
        function_table_add(functions, &(struct function){(uint8_t)number, .run = run_call}, 1,
                           holder);
}
