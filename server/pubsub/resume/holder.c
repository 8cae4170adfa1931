#include "server/pubsub/resume/holder.h"

#include "common/memory.h"
#include "common/quote.h"
#include "server/pubsub/resume/holder_functions.h"

/* For each batch. A result under BUDGET_SMALL_SIZE never fails for want of memory. */
#define FILING_ALLOWANCE MIB
#define CHUNK_ALLOWANCE (BUDGET_SMALL_SIZE / 2)
/* Subscriptions that one turn frees. */
#define EXPIRY_ALLOWANCE 10000

void holder_init(struct holder *holder, const struct resume_options *options,
                 struct sources *sources, struct function_table *functions)
{
    *holder = (struct holder){.sources = sources, .snapshots = RING_OF(struct mark)};
    ledger_init(&holder->ledger, options, sources);
    holder_functions_add(functions, holder);
}

static void drop_snapshots(struct holder *holder, size_t kept)
{
    for (; holder->snapshots.count > kept; ring_pop(&holder->snapshots))
        position_unref(((struct mark *)ring_at(&holder->snapshots, 0))->position);
}

void holder_fini(struct holder *holder)
{
    ledger_fini(&holder->ledger);
    drop_snapshots(holder, 0);
    ring_fini(&holder->snapshots);
    expired_fini(&holder->expired);
}

void holder_on_batch(struct holder *holder, struct slice records, const struct batch_run *run,
                     const struct source *skipper, uint64_t now_us)
{
    holder->now_us = now_us;
    holder->filing_allowance = FILING_ALLOWANCE;
    holder->chunk_allowance = CHUNK_ALLOWANCE;
    backlog_add_batch(&holder->ledger.backlog, run->blob, records, run->stamp, now_us);
    if (!skipper || !skipper->has_hole)
        return;
    LIST_FOR_EACH (link, &holder->ledger.by_silence)
        held_session_of(link)->is_partial |= held_session_of(link)->source == run->stamp.source;
}

void holder_on_loss(struct holder *holder)
{
    holder->loss_offset = holder->ledger.backlog.head + 1;
}

void holder_take_snapshot(struct holder *holder)
{
    drop_snapshots(holder, holder->sources->horizon_us / resume_tick_us(holder->ledger.options));
    *(struct mark *)ring_push(&holder->snapshots) =
        (struct mark){sources_position(holder->sources), holder->ledger.backlog.head};
}

struct mark holder_locate(const struct holder *holder, struct position *position)
{
    struct mark mark = {position, 0};
    for (size_t low = 0, high = holder->snapshots.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct mark *snapshot = ring_at(&holder->snapshots, middle);
        if (sources_agree_covered(holder->sources, position, snapshot->position, holder->now_us)) {
            mark.offset = snapshot->offset;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return mark;
}

static void expire(struct holder *holder, struct held_session *session)
{
    const struct resume_options *options = holder->ledger.options;
    const struct held_identity *identity = session->identity;
    if (identity->sessions.next != identity->sessions.previous) {
        LIST_FOR_EACH (link, &session->subscriptions)
            if (held_subscription_is_made(held_subscription_of(link)))
                expired_add(&holder->expired, held_subscription_hash(held_subscription_of(link)));
    } else if (session->subscription_count > 0) {
        expired_add(&holder->expired, identity->hash);
        stats_add(options->stats, STAT_RESUME_EXPIRED, 1);
        log_info(options->log, "subscriber %s has not come back within resume-window",
                 quote(held_identity_name(identity)).text);
    }
    /* Of two connections with one identity, the later may be the one that its subscriber has left.
     * The other gets the subscriptions back only now, since it may just as well be half-open. */
    held_identity_ask_displaced(session->identity);
    ledger_remove_session(&holder->ledger, session);
}

/* Returns true if it stopped early. */
static bool expire_silent(struct holder *holder)
{
    const struct resume_options *options = holder->ledger.options;
    size_t work = 0;
    LIST_FOR_EACH (link, &holder->ledger.by_silence) {
        struct held_session *session = held_session_of(link);
        /* If its node died, it was there for up to a tick after it was last heard of. */
        if (session->heard_us + options->window_us + resume_tick_us(options) > holder->now_us)
            return false;
        if (work >= EXPIRY_ALLOWANCE)
            return true;
        work += 1 + session->subscription_count;
        expire(holder, session);
    }
    return false;
}

bool holder_is_absent(const struct holder *holder, const struct held_session *session)
{
    const struct resume_options *options = holder->ledger.options;
    uint64_t patience_us = options->member_timeout_us + 2 * resume_tick_us(options);
    return session->subscription_count > 0 &&
           (session->has_ended || session->heard_us + patience_us < holder->now_us);
}

static void tick(struct holder *holder)
{
    struct ledger *ledger = &holder->ledger;
    struct stats *stats = ledger->options->stats;
    bool is_idle = list_is_empty(&ledger->by_silence);
    uint64_t needed_from = is_idle ? UINT64_MAX : ledger->backlog.head;
    size_t absent = 0;
    LIST_FOR_EACH (link, &ledger->by_silence) {
        needed_from = MIN(needed_from, held_session_need(held_session_of(link)));
        if (holder_is_absent(holder, held_session_of(link))) {
            held_session_of(link)->is_gone = held_session_of(link)->ending != ENDING_DRAINING;
            absent++;
        }
    }
    stats_add(stats, STAT_RESUME_ABSENT, absent - stats_get(stats, STAT_RESUME_ABSENT));
    ledger->backlog.needed_from = needed_from;
    struct position *here = sources_position(holder->sources);
    backlog_sweep(&ledger->backlog, here);
    position_unref(here);
    if (is_idle)
        drop_snapshots(holder, 0);
    else
        holder_take_snapshot(holder);
    holder->tick_us = holder->now_us + resume_tick_us(ledger->options);
}

uint64_t holder_advance(struct holder *holder, uint64_t now_us)
{
    struct backlog *backlog = &holder->ledger.backlog;
    if (holder->snapshots.count == 0 && backlog->batches.count == 0)
        return UINT64_MAX;
    holder->now_us = now_us;
    bool has_more = expire_silent(holder);
    if (now_us >= holder->tick_us)
        tick(holder);
    return backlog_advance(backlog, now_us) || has_more ? now_us : holder->tick_us;
}
