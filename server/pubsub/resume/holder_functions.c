#include "server/pubsub/resume/holder_functions.h"

#include "common/quote.h"
#include "server/pubsub/resume/chunk.h"

/* One call, as the holder runs it. */
struct context {
    struct holder *holder;
    struct ledger *ledger;
    const struct batch_run *run;
    struct resume_call call;
    uint64_t made_us;   /* at the latest */
    uint64_t opened_us; /* the session, likewise */
};

static struct resume_answer begin_answer(const struct context *context, enum answer_type type)
{
    return (struct resume_answer){
        .type = type, .session = context->call.session, .holder = context->ledger->options->holder};
}

/* NULL if there is no room. */
static struct held_session *find_or_add_session(const struct context *context, bool is_partial)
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

static bool is_found(const struct held_subscription *subscription)
{
    return subscription && subscription->made_at != HELD_TENTATIVE;
}

/* One that was announced has no start until it has settled. */
static bool has_start(const struct held_subscription *subscription)
{
    return is_found(subscription) &&
           (subscription->from.position || held_subscription_has_settled(subscription));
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
static void add_to_offer(const struct context *context, struct resume_answer *offer,
                         const struct held_subscription *subscription)
{
    const struct holder *holder = context->holder;
    struct mark start = ledger_start(context->ledger, subscription, holder->now_us);
    offer->flags |= subscription->session->id == context->call.session
                        ? ANSWER_OVERLAPS
                        : describe_ending(subscription->session);
    offer->flags |= backlog_check(&context->ledger->backlog, subscription->topic, start.offset);
    if (start.offset < holder->loss_offset)
        offer->flags |= ANSWER_IN_DOUBT;
    if (!start.position || (start.position != offer->position && has_hole_after(holder, start)))
        offer->flags |= ANSWER_INCOMPLETE;
    position_set(&offer->position, offer->position ? position_min(offer->position, start.position)
                                                   : position_ref(start.position));
    position_unref(start.position);
}

/* What is published between the offer and the subscription must not be missed. */
static void add_tentative(const struct context *context, struct resume_answer *offer,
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

static void look_up(const struct context *context)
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
        encode_u8(&found, is_found(subscription));
        if (is_found(subscription))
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

/* Where a subscription that is being made resumes from. `afresh` is the call's position. A call
 * that was held up, or a thawed node's, must not undo what a later session has done. */
static struct mark choose_from(const struct context *context, const struct held_session *session,
                               const struct held_subscription *subscription, struct mark afresh)
{
    const struct holder *holder = context->holder;
    bool is_afresh = context->call.kind == SUBSCRIBE_AFRESH;
    if (has_start(subscription) &&
        (!is_afresh || subscription->session->opened_us > session->opened_us))
        return ledger_start(context->ledger, subscription, holder->now_us);
    if (!is_afresh)
        return (struct mark){NULL, backlog_unfiled_from(&context->ledger->backlog)};
    return (struct mark){position_ref(afresh.position), afresh.offset};
}

static void drop_if_spent(struct ledger *ledger, struct held_session *session)
{
    if (session->has_ended && session->subscription_count == 0)
        ledger_remove_session(ledger, session);
}

/* Whether the caller knew all that the session has subscribed to. Clocks cannot tell: a call that
 * was held up between nodes looks younger than it is. */
static bool has_seen(const struct context *context, const struct held_session *session)
{
    return position_covers(context->call.position,
                           (struct stamp){session->source, session->changed_at});
}

static bool may_replace(const struct held_session *session, const struct held_session *owner)
{
    return owner->is_gone || owner->opened_us <= session->opened_us;
}

static bool may_take(const struct context *context, const struct held_session *session,
                     const struct held_subscription *subscription)
{
    const struct held_session *owner = subscription->session;
    if (!is_found(subscription) || owner == session ||
        (context->call.kind == SUBSCRIBE_AFRESH && !has_start(subscription)))
        return true;
    return may_replace(session, owner) && has_seen(context, owner);
}

static void take(const struct context *context, struct held_session *session, struct topic_id topic,
                 struct mark afresh)
{
    struct ledger *ledger = context->ledger;
    struct held_subscription *subscription = ledger_find(ledger, session->identity, topic);
    if (!subscription && !(subscription = ledger_add(ledger, session->identity, topic)))
        return;
    if (!may_take(context, session, subscription)) {
        /* It may still fetch, and must not be sent back to what is no longer kept. */
        ledger_refresh(ledger, subscription, context->holder->now_us);
        session->is_displaced = true;
        /* If it is still there, its announcement will take it. */
        session->is_asked |= may_replace(session, subscription->session);
        return;
    }
    struct held_session *earlier = subscription->session;
    uint64_t made_at = has_start(subscription) ? session->subscribed_at : session->changed_at;
    bool is_recent = context->call.kind == SUBSCRIBE_AFRESH && !is_found(subscription);
    if (earlier && earlier != session && is_found(subscription))
        earlier->is_displaced = true;
    ledger_assign(ledger, subscription, session,
                  choose_from(context, session, subscription, afresh), made_at, is_recent);
    expired_remove(&context->holder->expired, held_subscription_hash(subscription));
    if (earlier && earlier != session)
        drop_if_spent(ledger, earlier);
}

/* Snapshots are a tick apart, and topics may be whole only since the look-up. */
static struct mark locate_afresh(const struct context *context, const struct held_session *session)
{
    const struct holder *holder = context->holder;
    const struct mark *looked_up = &session->looked_up;
    struct mark afresh = holder_locate(holder, context->call.position);
    if (sources_agree_covered(holder->sources, afresh.position, looked_up->position,
                              holder->now_us))
        afresh.offset = MAX(afresh.offset, looked_up->offset);
    return afresh;
}

/* A subscription that was made while its node was cut off looks new to the others, so it falls to
 * that node to say, once it hears, that the subscriber did not get its backlog. */
static void report_unseen(const struct context *context, const struct held_session *session)
{
    const struct resume_options *options = context->ledger->options;
    struct topic_id topic;
    for (struct slice list = context->call.list; topic_id_next(&list, &topic);) {
        const struct held_subscription *held =
            ledger_find(context->ledger, session->identity, topic);
        if (has_start(held) && held->session->is_local && !has_seen(context, held->session)) {
            stats_add(options->stats, STAT_RESUME_FAILED_NOT_HELD, 1);
            log_warning(options->log,
                        "subscriber %s has started a topic anew while its nodes could not reach "
                        "each other, and may have missed messages",
                        quote(context->call.identity).text);
            return;
        }
    }
}

static void subscribe(const struct context *context)
{
    struct held_session *session = find_or_add_session(context, true);
    bool is_announced = context->call.kind == SUBSCRIBE_ANNOUNCED;
    if (!session || (is_announced && !session->is_partial && !session->is_asked))
        return;
    session->is_asked &= !is_announced;
    session->identity->has_subscribed = true;
    session->changed_at = context->run->stamp.sequence;
    /* After an announcement with no news, its safe position is still good for all of them. */
    if (!is_announced || session->is_partial)
        session->subscribed_at = session->changed_at;
    expired_remove(&context->holder->expired, session->identity->hash);

    if (context->call.kind == SUBSCRIBE_AFRESH && !session->is_local)
        report_unseen(context, session);
    struct list unlisted;
    list_init(&unlisted);
    if (is_announced)
        list_splice(&unlisted, &session->subscriptions);
    struct mark afresh = locate_afresh(context, session);
    struct topic_id topic;
    for (struct slice list = context->call.list; topic_id_next(&list, &topic);)
        take(context, session, topic, afresh);
    LIST_FOR_EACH (link, &unlisted)
        ledger_remove(context->ledger, held_subscription_of(link));
    session->is_partial &= !is_announced;
}

static void unsubscribe(const struct context *context)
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

static void fetch(const struct context *context)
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
        chunk.flags =
            chunk_write(context->ledger, call, holder->chunk_allowance, &body, &chunk.offset);
    holder->chunk_allowance -= MIN(body.size, holder->chunk_allowance);
    chunk.body = buffer_slice(&body);
    resume_answer_push(context->run->result, &chunk);
    buffer_fini(&body);
}

static void checkpoint(const struct context *context)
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

/* Also drops what earlier sessions have left, and the subscriber has not asked for again. */
static void quit(const struct context *context, struct held_session *session)
{
    LIST_FOR_EACH (link, &session->identity->sessions) {
        struct held_session *other = CONTAINER_OF(link, struct held_session, identity_link);
        if (other != session && other->opened_us <= session->opened_us &&
            has_seen(context, other) && holder_is_absent(context->holder, other))
            ledger_remove_session(context->ledger, other);
    }
    ledger_remove_session(context->ledger, session);
}

static void end(const struct context *context)
{
    struct held_session *session = ledger_find_session(context->ledger, context->call.session);
    if (!session)
        return;
    /* Nothing shows that its client was still there, so what it gives up may be another's. */
    if (!session->safe.position &&
        (context->call.kind == ENDING_QUIT || session->subscription_count == 0))
        held_identity_ask_displaced(session->identity);
    if (context->call.kind == ENDING_QUIT) {
        quit(context, session);
        return;
    }
    session->has_ended = true;
    session->ending = context->call.kind;
    ledger_hear(context->ledger, session, context->holder->now_us);
    if (session->ending == ENDING_DRAINED)
        ledger_set_safe(session, holder_locate(context->holder, context->call.position));
    drop_if_spent(context->ledger, session);
}

static uint32_t run_call(void *owner, const struct record *record, const struct batch_run *run)
{
    static void (*const handlers[])(const struct context *context) = {
        look_up, subscribe, unsubscribe, fetch, checkpoint, end};
    struct holder *holder = owner;
    struct context context = {holder, &holder->ledger, run, resume_call_decode(record),
                              .made_us = MIN(run->made_us, holder->now_us)};
    context.opened_us = context.made_us - MIN(context.call.age_us, context.made_us);
    handlers[record->function - RESUME_LOOK_UP](&context);
    position_unref(context.call.position);
    return 0;
}

void holder_functions_add(struct function_table *functions, struct holder *holder)
{
    for (uint8_t number = RESUME_LOOK_UP; number <= RESUME_END; number++)
        function_table_add(functions, &(struct function){number, .run = run_call}, 1, holder);
}
