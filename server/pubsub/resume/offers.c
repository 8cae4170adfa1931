#include "server/pubsub/resume/offers.h"

/* What speaks against an offer, the least first. */
enum drawback {
    DRAWBACK_REMOTE = 1 << 0,
    DRAWBACK_STOPPING = 1 << 1,
    DRAWBACK_DOUBT = 1 << 2,
    DRAWBACK_REPEATS = 1 << 3,
    /* It lacks batches of a source that has gone silent. If that has died, nobody was answered for
     * them, or the holder is about to hear of its loss. */
    DRAWBACK_BEHIND = 1 << 4,
    /* It lacks batches that the subscriber will not get live, of a source that is still sending. */
    DRAWBACK_CUT_OFF = 1 << 5,
    DRAWBACK_UNUSABLE = 1 << 6,
};

static size_t count_found(const struct resume_answer *offer)
{
    size_t count = 0;
    for (size_t i = 0; i < offer->body.size; i++)
        count += offer->body.data[i] != 0;
    return count;
}

/* Whether the worker has had a batch of that source since the request began. */
static bool is_sending(const struct resume_session *session, uint64_t id, uint64_t now_us)
{
    const struct source *source = sources_find_recent(&session->resume->sources, id, now_us);
    return source && source->last.sequence > position_get(session->request->start, id);
}

static unsigned find_shortfall(const struct resume_session *session,
                               const struct resume_answer *offer, struct stamp furthest,
                               uint64_t now_us)
{
    const struct source *source =
        sources_find_recent(&session->resume->sources, furthest.source, now_us);
    uint64_t offered = position_get(offer->position, furthest.source);
    uint64_t start = position_get(session->request->start, furthest.source);
    bool is_live = is_sending(session, furthest.source, now_us);
    if (source && offered < start)
        return is_live ? DRAWBACK_CUT_OFF : DRAWBACK_BEHIND;
    /* Another holder is further, and this worker may never be. */
    bool is_behind =
        offered > 0 && offered < furthest.sequence && !is_live && (source || start == 0);
    return is_behind ? DRAWBACK_BEHIND : 0;
}

static unsigned find_drawbacks(const struct resume_session *session,
                               const struct resume_answer *offer, uint64_t now_us)
{
    unsigned drawbacks = (offer->holder != session->resume->options.holder ? DRAWBACK_REMOTE : 0) |
                         (offer->flags & ANSWER_STOPPING ? DRAWBACK_STOPPING : 0) |
                         (offer->flags & ANSWER_IN_DOUBT ? DRAWBACK_DOUBT : 0) |
                         (offer->flags & ANSWER_OVERLAPS ? DRAWBACK_REPEATS : 0) |
                         (offer->flags & ANSWER_UNUSABLE ? DRAWBACK_UNUSABLE : 0);
    const struct position *furthest = session->request->furthest;
    for (size_t i = 0; i < position_count(furthest); i++)
        drawbacks |= find_shortfall(session, offer, furthest->stamps[i], now_us);
    return drawbacks;
}

/* The batches that another holder has and it has not, of sources that may never send again. */
static uint64_t count_lacking(const struct resume_session *session,
                              const struct resume_answer *offer, uint64_t now_us)
{
    const struct position *furthest = session->request->furthest;
    uint64_t lacking = 0;
    for (size_t i = 0; i < position_count(furthest); i++) {
        struct stamp stamp = furthest->stamps[i];
        if (!is_sending(session, stamp.source, now_us))
            lacking += stamp.sequence - position_get(offer->position, stamp.source);
    }
    return lacking;
}

/* Less is better. Among those that can be used, having more messages counts most. */
static uint64_t rank(unsigned drawbacks, uint64_t lacking)
{
    return (uint64_t)(drawbacks / DRAWBACK_BEHIND) << 56 | MIN(lacking, UINT32_MAX) << 8 |
           drawbacks;
}

static enum stat_id explain_nothing(unsigned flags)
{
    if (flags & ANSWER_EXPIRED)
        return STAT_RESUME_FAILED_WINDOW;
    return flags & ANSWER_KNOWS_IDENTITY ? STAT_COUNT : STAT_RESUME_UNKNOWN;
}

/* Why some of the topics start afresh, or STAT_COUNT if they are new. */
static enum stat_id explain_rest(const struct resume_answer *chosen,
                                 const struct resume_answer *offers, size_t count)
{
    for (size_t i = 0; i < chosen->body.size; i++)
        for (size_t j = 0; j < count && !chosen->body.data[i]; j++)
            if (offers[j].body.data[i])
                return STAT_RESUME_FAILED_NOT_HELD;
    return chosen->flags & ANSWER_EXPIRED ? STAT_RESUME_FAILED_WINDOW : STAT_COUNT;
}

static enum stat_id explain_success(unsigned drawbacks)
{
    if (drawbacks & (DRAWBACK_DOUBT | DRAWBACK_BEHIND))
        return STAT_RESUMED_DOUBT;
    return drawbacks & DRAWBACK_REPEATS ? STAT_RESUMED_OVERLAP : STAT_RESUMED_EXACT;
}

struct choice offers_choose(const struct resume_session *session,
                            const struct resume_answer *offers, size_t count, uint64_t now_us)
{
    size_t most = 0;
    for (size_t i = 0; i < count; i++)
        most = MAX(most, count_found(&offers[i]));

    /* One that knows fewer of the topics would give a part of the backlog. */
    const struct resume_answer *best = NULL;
    uint64_t best_rank = UINT64_MAX;
    unsigned drawbacks = 0;
    unsigned flags = 0;
    unsigned doubt = 0;
    for (const struct resume_answer *offer = offers; offer < offers + count; offer++) {
        if (count_found(offer) < most)
            continue;
        flags |= offer->flags;
        unsigned its = most > 0 ? find_drawbacks(session, offer, now_us) : 0;
        /* Holders learn of a loss at different times, so only one that has more can rule it out. */
        if (its < DRAWBACK_BEHIND)
            doubt |= its & DRAWBACK_DOUBT;
        uint64_t its_rank = rank(its, count_lacking(session, offer, now_us));
        if (its_rank < best_rank) {
            best_rank = its_rank;
            drawbacks = its;
            best = offer;
        }
    }
    if (most == 0 || !best)
        return (struct choice){.failure = explain_nothing(flags)};

    bool may_improve = (flags & ANSWER_DRAINING && drawbacks >= DRAWBACK_REPEATS) ||
                       (drawbacks >= DRAWBACK_BEHIND && drawbacks < DRAWBACK_UNUSABLE);
    if (may_improve && now_us < session->request->patient_until_us)
        return (struct choice){.is_too_early = true};
    if (drawbacks < DRAWBACK_CUT_OFF)
        return (struct choice){.offer = best,
                               .success = explain_success(drawbacks | doubt),
                               .failure = explain_rest(best, offers, count)};
    return (struct choice){.failure = flags & ANSWER_OVERFLOWN ? STAT_RESUME_FAILED_SIZE
                                                               : STAT_RESUME_FAILED_NOT_HELD};
}
