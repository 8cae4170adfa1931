#include "server/pubsub/resume/checkpoint.h"

#include "server/pubsub/resume/filter.h"
#include "server/pubsub/resume/request.h"

/* Each may cost a system call. */
#define SESSIONS_PER_TURN 1000
#define MAX_GROUPS 8

struct acknowledged {
    struct position *position;
    uint32_t replay; /* if not zero, it holds only for the request with this first number */
    uint64_t seen_us;
};

/* Sessions that share a call, because they have the same news. */
struct group {
    struct position *position;
    struct buffer ids;
};

struct groups {
    struct group each[MAX_GROUPS];
    size_t count;
};

void checkpoint_init(struct resume_session *session)
{
    session->acknowledged = RING_OF(struct acknowledged);
}

/* Returns the newest that was seen by then, which may have no position. */
static struct acknowledged take_acknowledged(struct resume_session *session, uint64_t until_us)
{
    struct acknowledged newest = {0};
    const struct acknowledged *oldest;
    while ((oldest = ring_at(&session->acknowledged, 0)) && oldest->seen_us <= until_us) {
        position_unref(newest.position);
        newest = *oldest;
        ring_pop(&session->acknowledged);
    }
    return newest;
}

void checkpoint_fini(struct resume_session *session)
{
    position_unref(take_acknowledged(session, UINT64_MAX).position);
    ring_fini(&session->acknowledged);
    position_unref(session->unacknowledged);
}

/* While its live messages wait, it can only get further in its replay. */
static void ask(struct resume_session *session, struct position *position)
{
    const struct resume_request *request = session->request;
    if (session->unacknowledged)
        return;
    if (request)
        position = request->replayed;
    if (position && session->resume->callbacks->ask_receipt(session->client))
        session->unacknowledged = position_ref(position);
    session->unacknowledged_replay = request ? request->first_number : 0;
    session->has_missed_tick = request || !session->unacknowledged;
}

/* Returns its new safe position, or NULL. */
static struct position *promote(struct resume_session *session, uint64_t now_us)
{
    const struct resume *resume = session->resume;
    *(struct acknowledged *)ring_push(&session->acknowledged) =
        (struct acknowledged){session->unacknowledged, session->unacknowledged_replay, now_us};
    session->unacknowledged = NULL;
    struct acknowledged read =
        take_acknowledged(session, now_us - MIN(resume->options.overlap_us, now_us));
    if (read.replay != 0 && session->request && session->request->first_number == read.replay)
        request_tell_read(session, read.position);
    /* The worker may never have heard a source that is in the replay. */
    struct position *safe =
        read.position && read.replay == 0 ? position_max(read.position, session->floor) : NULL;
    position_unref(read.position);
    return safe;
}

void checkpoint_make_up(struct resume_session *session)
{
    if (!session->has_missed_tick)
        return;
    struct position *here = sources_position(&session->resume->sources);
    ask(session, here);
    position_unref(here);
}

/* Returns its new safe position, or NULL. */
static struct position *visit(struct resume_session *session, uint64_t now_us)
{
    const struct resume *resume = session->resume;
    struct position *safe = NULL;
    if (session->is_cut || session->handed_over_at)
        return NULL;
    if (session->unacknowledged && resume->callbacks->has_receipt(session->client))
        safe = promote(session, now_us);
    ask(session, resume->tick_position);
    filter_on_tick(session, now_us);
    return safe;
}

static void tell(struct resume *resume, struct groups *groups)
{
    for (; groups->count > 0; groups->count--) {
        struct group *group = &groups->each[groups->count - 1];
        resume_add_call(resume, &(struct resume_call){.function = RESUME_CHECKPOINT,
                                                      .list = buffer_slice(&group->ids),
                                                      .position = group->position});
        position_unref(group->position);
        buffer_fini(&group->ids);
    }
}

static void add_to_group(struct groups *groups, const struct resume_session *session,
                         struct position *safe)
{
    struct group *group = groups->each;
    while (group < groups->each + groups->count && !position_equal(group->position, safe))
        group++;
    if (group == groups->each + groups->count)
        groups->each[groups->count++] = (struct group){position_ref(safe), {0}};
    encode_u64(&group->ids, session->id);
}

uint64_t checkpoint_advance(struct resume *resume, uint64_t now_us)
{
    if (list_is_empty(&resume->unvisited)) {
        if (now_us < resume->tick_us)
            return resume->tick_us;
        resume->tick_us = now_us + resume_tick_us(&resume->options);
        position_set(&resume->tick_position, sources_position(&resume->sources));
        list_splice(&resume->unvisited, &resume->sessions);
    }

    struct groups groups = {0};
    struct list *link;
    for (size_t i = 0; i < SESSIONS_PER_TURN && (link = list_pop(&resume->unvisited)); i++) {
        list_append(&resume->sessions, link);
        struct position *safe = visit(session_of(link), now_us);
        /* Until then the holders would lack it, and ask for all of its topics a second time. */
        if (session_of(link)->has_looked_up)
            add_to_group(&groups, session_of(link), safe);
        position_unref(safe);
        if (groups.count == MAX_GROUPS)
            tell(resume, &groups);
    }
    tell(resume, &groups);
    if (!list_is_empty(&resume->unvisited))
        return now_us;
    /* Unless this tick began before the drain. */
    if (resume->is_draining && resume->drain_round == 0 && resume->tick_us > 0)
        resume->drain_round = resume_next_round(resume);
    return resume->tick_us;
}
