#include "server/pubsub/resume/resume.h"

#include "common/memory.h"
#include "server/pubsub/resume/checkpoint.h"
#include "server/pubsub/resume/filter.h"
#include "server/pubsub/resume/request.h"

/* A round takes no further session's call beyond this, so that no holder's turn is long. */
#define ROUND_SIZE (64 * KIB)
#define POLL_US (2 * MILLISECOND_US)
/* A member that has been silent for this long is given up. */
#define MEMBER_SILENCE_US (60 * SECOND_US)

struct resume *resume_new(const struct resume_options *options,
                          const struct resume_callbacks *callbacks,
                          struct function_table *functions)
{
    struct resume *resume = NEW(struct resume);
    resume->options = *options;
    resume->callbacks = callbacks;
    resume->sources.horizon_us = options->window_us + options->overlap_us + MEMBER_SILENCE_US;
    resume->last_id = options->source;
    list_init(&resume->sessions);
    list_init(&resume->unvisited);
    list_init(&resume->due);
    list_init(&resume->sent);
    list_init(&resume->waiting);
    if (options->source == options->holder) {
        resume->holder = NEW(struct holder);
        holder_init(resume->holder, &resume->options, &resume->sources, functions);
    }
    return resume;
}

void resume_set_max_size(struct resume *resume, size_t size)
{
    resume->options.max_size = size;
}

void resume_free(struct resume *resume)
{
    CHECK(resume->by_id.count == 0);
    if (resume->holder)
        holder_fini(resume->holder);
    free(resume->holder);
    sources_fini(&resume->sources);
    position_unref(resume->tick_position);
    buffer_fini(&resume->calls);
    free(resume);
}

const struct holder *resume_holder(const struct resume *resume)
{
    return resume->holder;
}

COLD static void on_skip(struct list *sessions, const struct source *skipper)
{
    LIST_FOR_EACH (link, sessions) {
        request_on_skip(session_of(link), skipper);
        filter_on_skip(session_of(link), skipper);
    }
}

void resume_on_batch(struct resume *resume, struct slice records, const struct batch_run *run,
                     uint64_t now_us)
{
    const struct source *skipper = sources_note(&resume->sources, run->stamp, now_us);
    resume->made_us = run->made_us;
    if (resume->holder)
        holder_on_batch(resume->holder, records, run, skipper, now_us);
    if (skipper) {
        on_skip(&resume->sessions, skipper);
        on_skip(&resume->unvisited, skipper);
    }
}

void resume_on_loss(struct resume *resume)
{
    if (resume->holder)
        holder_on_loss(resume->holder);
    LIST_FOR_EACH (link, &resume->sessions)
        request_on_loss(session_of(link));
    LIST_FOR_EACH (link, &resume->unvisited)
        request_on_loss(session_of(link));
}

static uint64_t poll_waiting(struct resume *resume, uint64_t now_us)
{
    if (now_us >= resume->poll_us) {
        resume->poll_us = now_us + POLL_US;
        LIST_FOR_EACH (link, &resume->waiting) {
            if (!request_is_ready(session_of_call(link), now_us))
                continue;
            list_remove(link);
            list_append(&resume->due, link);
        }
    }
    return list_is_empty(&resume->waiting) ? UINT64_MAX : resume->poll_us;
}

uint64_t resume_advance(struct resume *resume, uint64_t now_us)
{
    uint64_t next_us = resume->holder ? holder_advance(resume->holder, now_us) : UINT64_MAX;
    if (resume->by_id.count == 0)
        return next_us;
    uint64_t checkpoint_us = checkpoint_advance(resume, now_us);
    uint64_t poll_us = poll_waiting(resume, now_us);
    return MIN(next_us, MIN(checkpoint_us, poll_us));
}

/* How far it has got, live or by its replays. Returns a new reference. */
static struct position *position_of(const struct resume_session *session)
{
    struct position *position = sources_position(&session->resume->sources);
    position_set(&position, position_max(position, session->floor));
    return position;
}

static void announce(struct resume_session *session, uint64_t now_us)
{
    struct buffer topics = {0};
    session->resume->callbacks->list_topics(session->client, &topics);
    struct resume_call call = session_call(session, RESUME_SUBSCRIBE, now_us);
    call.kind = SUBSCRIBE_ANNOUNCED;
    call.list = buffer_slice(&topics);
    call.position = position_of(session);
    resume_add_call(session->resume, &call);
    position_unref(call.position);
    buffer_fini(&topics);
    session->is_announcement_due = false;
    session->is_being_announced = true;
}

size_t resume_take_calls(struct resume *resume, struct buffer *records, uint64_t now_us)
{
    if (resume->round > resume->settled_round)
        return 0;
    size_t limit = resume->calls.size + ROUND_SIZE;
    for (struct list *link; resume->calls.size < limit && (link = list_pop(&resume->due));) {
        struct resume_session *session = session_of_call(link);
        if (session->is_cut || session->handed_over_at)
            continue;
        list_append(&resume->sent, link);
        if (session->request)
            request_call(session, now_us);
        else
            announce(session, now_us);
    }
    size_t count = resume->call_count;
    if (count > 0) {
        *records = resume->calls;
        resume->calls = (struct buffer){0};
        resume->call_count = 0;
        resume->round++;
    }
    return count;
}

static struct resume_session *find_session(const struct resume *resume, uint64_t id)
{
    const struct map *map = &resume->by_id;
    for (struct map_slot *slot = map_first(map, hash_number(id)); slot; slot = map_next(map, slot))
        if (((struct resume_session *)slot->value.pointer)->id == id)
            return slot->value.pointer;
    return NULL;
}

static void on_lacking(struct resume *resume, struct slice ids)
{
    for (struct decoder in = {.rest = ids}; in.rest.size > 0;) {
        struct resume_session *session = find_session(resume, decode_u64(&in));
        if (session && !session->is_being_announced) {
            session->is_announcement_due = true;
            session_schedule(session);
        }
    }
}

static void finish_call(struct resume_session *session, uint64_t now_us)
{
    session->is_being_announced = false;
    if (session->request && session->request->is_sent)
        request_on_answers(session, now_us);
    if (session->request && !request_is_ready(session, now_us))
        list_append(&session->resume->waiting, &session->call_link);
    else if (session->request || session->is_announcement_due)
        session_schedule(session);
}

void resume_on_answers(struct resume *resume, struct slice names, uint64_t now_us)
{
    resume->settled_round = resume->round;
    for (struct resume_answer answer; resume_answer_next(&names, &answer);) {
        struct resume_session *session = find_session(resume, answer.session);
        if (answer.type == ANSWER_LACKING)
            on_lacking(resume, answer.body);
        else if (session && session->request && session->request->is_sent)
            request_add_answer(session->request, &answer);
        position_unref(answer.position);
    }
    for (struct list *link; (link = list_pop(&resume->sent));)
        finish_call(session_of_call(link), now_us);
}

uint64_t resume_next_round(struct resume *resume)
{
    /* So that there is one. */
    if (resume->call_count == 0)
        resume_add_call(resume, &(struct resume_call){.function = RESUME_CHECKPOINT});
    return resume->round + 1;
}

uint64_t resume_settled_round(const struct resume *resume)
{
    return resume->settled_round;
}

bool resume_is_idle(const struct resume *resume)
{
    return resume->by_id.count == 0 && resume->call_count == 0 &&
           resume->round == resume->settled_round;
}

void resume_begin_drain(struct resume *resume)
{
    resume->is_draining = true;
    resume->tick_us = 0;
    if (resume->holder)
        resume->holder->is_stopping = true;
}

struct resume_session *resume_open(struct resume *resume, struct slice identity, void *client,
                                   uint64_t now_us)
{
    struct resume_session *session = memory_new(sizeof(*session) + identity.size);
    *session = (struct resume_session){.resume = resume,
                                       .client = client,
                                       .id = ++resume->last_id,
                                       .opened_us = now_us,
                                       .outcome = STAT_COUNT,
                                       .next_number = 1,
                                       .identity_size = identity.size};
    slice_copy(session->identity, identity);
    filter_init(session);
    checkpoint_init(session);
    list_init(&session->call_link);
    list_append(&resume->sessions, &session->link);
    map_add(&resume->by_id, hash_number(session->id), (union map_value){.pointer = session});
    return session;
}

static void tell_ending(const struct resume_session *session, enum resume_ending ending,
                        uint64_t now_us)
{
    struct resume_call call = session_call(session, RESUME_END, now_us);
    call.kind = (uint8_t)ending;
    if (ending == ENDING_DRAINED)
        call.position = position_ref(session->handed_over_at);
    else if (ending == ENDING_QUIT)
        call.position = position_of(session);
    resume_add_call(session->resume, &call);
    position_unref(call.position);
}

void resume_end(struct resume_session *session, enum resume_ending ending, uint64_t now_us)
{
    if (ending == ENDING_DRAINED && session->request)
        request_tell_read(session, session->request->replayed);
    tell_ending(session, ending, now_us);
    request_free(session->request);
    filter_fini(session);
    checkpoint_fini(session);
    position_unref(session->handed_over_at);
    list_remove(&session->link);
    list_remove(&session->call_link);
    map_remove_pointer(&session->resume->by_id, hash_number(session->id), session);
    free(session);
}

struct slice resume_identity(const struct resume_session *session)
{
    return (struct slice){session->identity, session->identity_size};
}

void resume_unsubscribe(struct resume_session *session, struct topic_id topic)
{
    struct buffer topics = {0};
    topic_id_append(&topics, topic);
    resume_add_call(session->resume, &(struct resume_call){.function = RESUME_UNSUBSCRIBE,
                                                           .session = session->id,
                                                           .list = buffer_slice(&topics)});
    buffer_fini(&topics);
}

enum stat_id resume_outcome(const struct resume_session *session)
{
    return session->outcome;
}

bool resume_hand_over(struct resume_session *session, uint64_t now_us)
{
    /* A member that has just started may have yet to say that it lacks the session. */
    struct resume *resume = session->resume;
    struct resume_request *request = session->request;
    if (resume->drain_round == 0 || resume->settled_round < resume->drain_round || session->is_cut)
        return false;
    if (request_is_replaying(request)) {
        session->handed_over_at = position_max(request->held_from, session->floor);
        request->is_sent = false;
        list_remove(&session->call_link);
    } else if (request || list_is_linked(&session->call_link)) {
        return false;
    } else {
        session->handed_over_at = position_of(session);
    }
    tell_ending(session, ENDING_DRAINING, now_us);
    return true;
}
