#include "server/pubsub/resume/takeover.h"

#include "common/quote.h"

/* One that was announced has no start until it has settled. */
static bool has_start(const struct held_subscription *subscription)
{
    return held_subscription_is_made(subscription) &&
           (subscription->from.position || held_subscription_has_settled(subscription));
}

/* Where a subscription that is being made resumes from. `afresh` is the call's position. A call
 * that was held up, or a thawed node's, must not undo what a later session has done. */
static struct mark choose_from(const struct holder_call *context,
                               const struct held_session *session,
                               const struct held_subscription *subscription, struct mark afresh)
{
    const struct holder *holder = context->holder;
    const struct held_session *owner = subscription->session;
    bool is_afresh = context->call.kind == SUBSCRIBE_AFRESH;
    if (owner && has_start(subscription) && (!is_afresh || owner->opened_us > session->opened_us))
        return ledger_start(context->ledger, subscription, holder->now_us);
    if (!is_afresh)
        return (struct mark){NULL, backlog_unfiled_from(&context->ledger->backlog)};
    return (struct mark){position_ref(afresh.position), afresh.offset};
}

/* Whether the caller knew all that the session has subscribed to. Clocks cannot tell: a call that
 * was held up between nodes looks younger than it is. */
static bool has_seen(const struct holder_call *context, const struct held_session *session)
{
    return position_covers(context->call.position,
                           (struct stamp){session->source, session->changed_at});
}

static bool may_replace(const struct held_session *session, const struct held_session *owner)
{
    return owner->is_gone || owner->opened_us <= session->opened_us;
}

static bool may_take(const struct holder_call *context, const struct held_session *session,
                     const struct held_subscription *subscription)
{
    const struct held_session *owner = subscription->session;
    if (!held_subscription_is_made(subscription) || owner == session ||
        (context->call.kind == SUBSCRIBE_AFRESH && !has_start(subscription)))
        return true;
    return may_replace(session, owner) && has_seen(context, owner);
}

static void take(const struct holder_call *context, struct held_session *session,
                 struct topic_id topic, struct mark afresh)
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
    bool is_recent =
        context->call.kind == SUBSCRIBE_AFRESH && !held_subscription_is_made(subscription);
    if (earlier && earlier != session && held_subscription_is_made(subscription))
        earlier->is_displaced = true;
    ledger_assign(ledger, subscription, session,
                  choose_from(context, session, subscription, afresh), made_at, is_recent);
    expired_remove(&context->holder->expired, held_subscription_hash(subscription));
    if (earlier && earlier != session)
        ledger_remove_if_spent(ledger, earlier);
}

/* Snapshots are a tick apart, and topics may be whole only since the look-up. */
static struct mark locate_afresh(const struct holder_call *context,
                                 const struct held_session *session)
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
static void report_unseen(const struct holder_call *context, const struct held_session *session)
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

void takeover_subscribe(const struct holder_call *context, struct held_session *session)
{
    bool is_announced = context->call.kind == SUBSCRIBE_ANNOUNCED;
    if (is_announced && !session->is_partial && !session->is_asked)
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

void takeover_quit(const struct holder_call *context, struct held_session *session)
{
    LIST_FOR_EACH (link, &session->identity->sessions) {
        struct held_session *other = CONTAINER_OF(link, struct held_session, identity_link);
        if (other != session && other->opened_us <= session->opened_us &&
            has_seen(context, other) && holder_is_absent(context->holder, other))
            ledger_remove_session(context->ledger, other);
    }
    ledger_remove_session(context->ledger, session);
}
