#include "server/pubsub/resume/filter.h"

/* What was replayed to the subscriptions of one request, whose numbers are in a row. */
struct filter {
    uint32_t first_number;
    struct buffer found;
    struct position *replay_end;
    uint64_t added_us;
};

void filter_init(struct resume_session *session)
{
    session->filters = RING_OF(struct filter);
}

static void lift_oldest(struct resume_session *session)
{
    struct filter *filter = ring_at(&session->filters, 0);
    buffer_fini(&filter->found);
    position_unref(filter->replay_end);
    ring_pop(&session->filters);
    if (session->filters.count == 0)
        ring_fini(&session->filters);
}

void filter_fini(struct resume_session *session)
{
    while (session->filters.count > 0)
        lift_oldest(session);
    buffer_fini(&session->held);
    position_unref(session->floor);
    position_unref(session->furthest);
    position_unref(session->unfiltered);
}

/* Numbers wrap around, so they are compared by how long ago they were given out. */
static bool was_replayed(const struct resume_session *session, uint32_t number, struct stamp stamp)
{
    const struct filter *last = NULL;
    for (size_t low = 0, high = session->filters.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct filter *filter = ring_at(&session->filters, middle);
        if (session->next_number - filter->first_number >= session->next_number - number) {
            last = filter;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return last && number - last->first_number < last->found.size &&
           last->found.data[number - last->first_number] &&
           position_covers(last->replay_end, stamp);
}

bool resume_intercept(struct resume_session *session, uint32_t number, struct stamp stamp,
                      struct slice head, struct slice body)
{
    if (session->is_cut || was_replayed(session, number, stamp))
        return true;
    if (!session->request)
        return false;
    encode_u32(&session->held, number);
    stamp_append(&session->held, stamp);
    encode_u8(&session->held, session->resume->made_us < session->request->opened_us);
    size_t begin = encode_begin(&session->held);
    buffer_append(&session->held, head);
    buffer_append(&session->held, body);
    encode_end(&session->held, begin);
    return true;
}

size_t resume_held_size(const struct resume_session *session)
{
    return session->held.size;
}

/* A topic that starts afresh must get no old message, since it will not get the next. */
static void send_held(struct resume_session *session, const struct resume_request *request)
{
    struct buffer held = session->held;
    session->held = (struct buffer){0};
    for (struct decoder in = {.rest = buffer_slice(&held)}; in.rest.size > 0;) {
        uint32_t number = decode_u32(&in);
        struct stamp stamp = stamp_decode(&in);
        bool is_old = decode_u8(&in);
        struct slice bytes = decode_bytes(&in);
        uint32_t index = number - request->first_number;
        bool is_afresh = index < request->count && !request_has_found(request, index);
        if (!(is_old && is_afresh) && !was_replayed(session, number, stamp))
            session->resume->callbacks->on_held(session->client, bytes);
    }
    buffer_fini(&held);
}

static void update_intercepting(const struct resume_session *session)
{
    session->resume->callbacks->set_intercepting(session->client,
                                                 session->request || session->filters.count > 0);
}

void filter_add(struct resume_session *session, const struct resume_request *request,
                uint64_t now_us)
{
    bool has_resumed = request->found_count > 0;
    struct position *floor = has_resumed ? request->replay_end : request->furthest;
    position_set(&session->floor,
                 session->floor ? position_min(session->floor, floor) : position_ref(floor));
    if (has_resumed) {
        session->resumed_us = now_us;
        position_set(&session->furthest, position_max(session->furthest, request->furthest));
        struct filter *filter = ring_push(&session->filters);
        *filter =
            (struct filter){request->first_number, {0}, position_ref(request->replay_end), now_us};
        buffer_append(&filter->found, buffer_slice(&request->found));
    }
    send_held(session, request);
    update_intercepting(session);
}

/* It waits for a while in any case, for the sources that the worker has yet to hear. */
static bool is_spent(const struct resume *resume, const struct filter *filter, uint64_t now_us)
{
    return now_us > filter->added_us + resume->options.member_timeout_us &&
           sources_agree_covered(&resume->sources, resume->tick_position, filter->replay_end,
                                 now_us);
}

void filter_on_tick(struct resume_session *session, uint64_t now_us)
{
    const struct filter *oldest;
    while ((oldest = ring_at(&session->filters, 0)) && is_spent(session->resume, oldest, now_us)) {
        position_set(&session->unfiltered, position_max(session->unfiltered, oldest->replay_end));
        lift_oldest(session);
        update_intercepting(session);
    }
    if (now_us > session->resumed_us + session->resume->sources.horizon_us)
        session->resumed_us = 0;
}

void filter_on_skip(struct resume_session *session, const struct source *skipper)
{
    if (session->resumed_us == 0 || session->handed_over_at)
        return;
    if (source_leaves_gap(skipper, session->floor, session->furthest) ||
        position_get(session->unfiltered, skipper->last.source) > skipper->missed)
        session_cut(session, "its node's messages do not follow on from its replay");
}
