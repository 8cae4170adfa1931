#include "server/pubsub/resume/request.h"

#include "common/memory.h"
#include "common/quote.h"
#include "server/pubsub/resume/checkpoint.h"
#include "server/pubsub/resume/filter.h"
#include "server/pubsub/resume/offers.h"

#define RETRY_US (5 * MILLISECOND_US)
/* How often it may turn to another holder, when the chosen one fails. */
#define MAX_LOOK_UPS 4

static void forget_offer(struct resume_request *request)
{
    buffer_fini(&request->found);
    buffer_fini(&request->found_topics);
    buffer_fini(&request->undelivered);
    free(request->found_index);
    request->found_index = NULL;
    request->found_count = 0;
    position_set(&request->replay_end, NULL);
}

void request_free(struct resume_request *request)
{
    if (!request)
        return;
    forget_offer(request);
    buffer_fini(&request->topics);
    position_unref(request->held_from);
    position_unref(request->start);
    position_unref(request->replayed);
    position_unref(request->furthest);
    free(request);
}

bool resume_is_busy(const struct resume_session *session)
{
    return session->request != NULL;
}

bool resume_may_subscribe(const struct resume_session *session)
{
    return !session->request || !session->request->has_begun;
}

uint32_t resume_subscribe(struct resume_session *session, struct topic_id topic, uint64_t now_us)
{
    CHECK(resume_may_subscribe(session));
    if (!session->request) {
        session->request = NEW(struct resume_request);
        session->request->first_number = session->next_number;
        session->request->opened_us = now_us;
        session->request->held_from = sources_position(&session->resume->sources);
        session->request->look_ups_left = MAX_LOOK_UPS;
        session->resume->callbacks->set_intercepting(session->client, true);
        session_schedule(session);
    }
    /* Batches may have run since an earlier topic was added, and this one has missed them. */
    position_set(&session->request->start, sources_position(&session->resume->sources));
    topic_id_append(&session->request->topics, topic);
    session->request->count++;
    return session->next_number++;
}

bool request_is_ready(const struct resume_session *session, uint64_t now_us)
{
    const struct resume_request *request = session->request;
    return now_us >= request->retry_us &&
           (request->stage != STAGE_FETCH || session->resume->callbacks->has_room(session->client));
}

static void call_subscribe(const struct resume_session *session, uint64_t now_us)
{
    const struct resume_request *request = session->request;
    struct resume_call call = session_call(session, RESUME_SUBSCRIBE, now_us);
    call.position = request->furthest;
    if (request->found_count > 0) {
        call.kind = SUBSCRIBE_RESUMED;
        call.list = buffer_slice(&request->found_topics);
        resume_add_call(session->resume, &call);
    }
    struct buffer others = {0};
    struct slice list = buffer_slice(&request->topics);
    struct topic_id topic;
    for (size_t i = 0; topic_id_next(&list, &topic); i++)
        if (!request_has_found(request, i))
            topic_id_append(&others, topic);
    call.kind = SUBSCRIBE_AFRESH;
    call.list = buffer_slice(&others);
    if (others.size > 0)
        resume_add_call(session->resume, &call);
    buffer_fini(&others);
}

static void be_patient(const struct resume_session *session, uint64_t now_us)
{
    session->request->patient_until_us = now_us + 2 * session->resume->options.member_timeout_us;
}

void request_call(struct resume_session *session, uint64_t now_us)
{
    struct resume_request *request = session->request;
    request->has_begun = request->is_sent = true;
    if (request->stage == STAGE_LOOK_UP) {
        struct resume_call call = session_call(session, RESUME_LOOK_UP, now_us);
        request->is_outdated = false;
        call.kind = !session->has_looked_up;
        call.list = buffer_slice(&request->topics);
        resume_add_call(session->resume, &call);
        return;
    }
    if (request->stage == STAGE_SUBSCRIBE)
        call_subscribe(session, now_us);
    if (request->found_count > 0)
        resume_add_call(session->resume,
                        &(struct resume_call){.function = RESUME_FETCH,
                                              .session = session->id,
                                              .list = buffer_slice(&request->found_topics),
                                              .position = request->replayed,
                                              .holder = request->holder,
                                              .start = request->offset,
                                              .end = request->end_offset});
}

void request_add_answer(struct resume_request *request, const struct resume_answer *answer)
{
    bool is_offer = answer->type == ANSWER_OFFER && answer->body.size == request->count;
    if (request->stage == STAGE_LOOK_UP ? !is_offer : answer->type != ANSWER_CHUNK)
        return;
    memcpy(buffer_extend(&request->answers, sizeof(*answer)), answer, sizeof(*answer));
    position_ref(answer->position);
}

static void accept_offer(struct resume_session *session, const struct resume_answer *offer)
{
    struct resume_request *request = session->request;
    buffer_append(&request->found, offer->body);
    struct slice list = buffer_slice(&request->topics);
    struct topic_id topic;
    request->found_index = memory_resize(NULL, request->count, sizeof(topic));
    for (size_t i = 0; topic_id_next(&list, &topic); i++) {
        if (request_has_found(request, i)) {
            topic_id_append(&request->found_topics, topic);
            request->found_index[request->found_count++] = topic;
        }
    }
    request->replay_end = position_max(offer->position, request->replayed);
    request->holder = offer->holder;
    request->offset = 0;
    request->end_offset = offer->offset;
    if (offer->flags & ANSWER_LOOKS_LIVE)
        log_info(session->resume->options.log,
                 "subscriber %s resumes, and overlaps with a connection that still looks live",
                 quote(resume_identity(session)).text);
}

/* Returns false if it has been patient for long enough. */
static bool retry(const struct resume_session *session, uint64_t now_us)
{
    session->request->retry_us = now_us + RETRY_US;
    return now_us < session->request->patient_until_us;
}

static void report(struct resume_session *session, enum stat_id outcome)
{
    const struct resume_options *options = &session->resume->options;
    struct slice identity = resume_identity(session);
    if (outcome == STAT_COUNT)
        return;
    session->outcome = outcome;
    stats_add(options->stats, outcome, 1);
    if (outcome == STAT_RESUME_UNKNOWN)
        log_info(options->log,
                 "subscriber %s starts afresh: its name is new, or no node that knew it is left",
                 quote(identity).text);
    else if (outcome == STAT_RESUME_FAILED_WINDOW)
        log_warning(options->log,
                    "subscriber %s starts afresh: it was away for longer than resume-window",
                    quote(identity).text);
    else if (outcome == STAT_RESUME_FAILED_SIZE)
        log_warning(options->log,
                    "subscriber %s starts afresh: its backlog did not fit max-resume-size",
                    quote(identity).text);
    else if (outcome == STAT_RESUME_FAILED_NOT_HELD)
        log_warning(options->log,
                    "subscriber %s starts afresh: no node in reach holds all of its backlog",
                    quote(identity).text);
    else if (outcome == STAT_RESUMED_DOUBT)
        log_warning(options->log,
                    "subscriber %s resumes, but a node that was lost may have had messages for it "
                    "that no other has",
                    quote(identity).text);
}

static void on_offers(struct resume_session *session, const struct resume_answer *offers,
                      size_t count, uint64_t now_us)
{
    struct resume_request *request = session->request;
    if (request->is_outdated)
        return;
    if (count == 0) {
        if (!retry(session, now_us))
            session_cut(session, "there is no room within max-client-memory to resume it");
        return;
    }
    position_set(&request->furthest, position_ref(request->start));
    for (size_t i = 0; i < count; i++)
        position_set(&request->furthest, position_max(request->furthest, offers[i].position));
    struct choice choice = offers_choose(session, offers, count, now_us);
    if (choice.is_too_early) {
        retry(session, now_us);
        return;
    }
    if (choice.offer && request->look_ups_left == 0)
        choice = (struct choice){.failure = STAT_RESUME_FAILED_NOT_HELD};
    if (choice.offer)
        accept_offer(session, choice.offer);
    if (request->replayed &&
        (request->found_count < request->replayed_count || choice.failure != STAT_COUNT)) {
        session_cut(session, "the rest of its replay is no longer to be had");
        return;
    }
    /* A failure is final, and must be told even if the connection does not outlast it. */
    report(session, choice.failure);
    if (!request->replayed || choice.success == STAT_RESUMED_DOUBT)
        request->outcome = choice.offer ? choice.success : STAT_COUNT;
    request->stage = STAGE_SUBSCRIBE;
    be_patient(session, now_us);
}

static void finish(struct resume_session *session, uint64_t now_us)
{
    const struct resume_callbacks *callbacks = session->resume->callbacks;
    struct resume_request *request = session->request;
    struct slice list = buffer_slice(&request->topics);
    struct topic_id topic;
    for (size_t i = 0; topic_id_next(&list, &topic); i++)
        if (!request_has_found(request, i))
            callbacks->on_afresh(session->client, topic);
    report(session, request->outcome);
    session->request = NULL;
    filter_add(session, request, now_us);
    checkpoint_make_up(session);
    callbacks->on_caught_up(session->client, request->found_count > 0);
    request_free(request);
}

static void deliver(struct resume_session *session, struct slice pairs)
{
    const struct resume_request *request = session->request;
    struct buffer pieces = {0};
    for (struct decoder in = {.rest = pairs}; in.rest.size > 0;) {
        struct slice bulks = decode_bytes(&in);
        struct decoder indices = {.rest = decode_bytes(&in)};
        if (indices.rest.size == 0 || pieces.size > 0) {
            buffer_append(&pieces, bulks);
            bulks = buffer_slice(&pieces);
        }
        if (indices.rest.size > 0)
            pieces.size = 0;
        while (indices.rest.size > 0) {
            uint32_t index = decode_u32(&indices);
            if (index < request->found_count)
                session->resume->callbacks->on_missed(session->client, request->found_index[index],
                                                      bulks);
        }
    }
    buffer_fini(&pieces);
}

static void replay(struct resume_session *session, const struct resume_answer *chunk)
{
    struct resume_request *request = session->request;
    struct slice rest = chunk->body;
    if (chunk->whole_size > 0) {
        buffer_append(&request->undelivered, slice_take(&rest, chunk->whole_size));
        deliver(session, buffer_slice(&request->undelivered));
        buffer_fini(&request->undelivered);
        position_set(&request->replayed, position_max(request->replayed, chunk->position));
        request->replayed_count = request->found_count;
    }
    buffer_append(&request->undelivered, rest);
}

static void look_up_again(struct resume_session *session, uint64_t now_us)
{
    forget_offer(session->request);
    session->request->stage = STAGE_LOOK_UP;
    session->request->look_ups_left--;
    be_patient(session, now_us);
}

bool request_is_replaying(const struct resume_request *request)
{
    return request && request->stage == STAGE_FETCH && request->found_count > 0;
}

void request_tell_read(const struct resume_session *session, struct position *read)
{
    if (read && session->request->found_count > 0)
        resume_add_call(session->resume,
                        &(struct resume_call){.function = RESUME_ADVANCE,
                                              .session = session->id,
                                              .list = buffer_slice(&session->request->found_topics),
                                              .position = read});
}

/* `chunk` is NULL if there was no answer. */
static void on_chunk(struct resume_session *session, const struct resume_answer *chunk,
                     uint64_t now_us)
{
    struct resume_request *request = session->request;
    if (!request->is_confirmed)
        session->resume->callbacks->on_recorded(session->client);
    request->is_confirmed = true;
    request->stage = STAGE_FETCH;
    if (request->found_count > 0) {
        if (!chunk || chunk->flags) {
            look_up_again(session, now_us);
            return;
        }
        replay(session, chunk);
        request->offset = chunk->offset;
        request->patient_until_us = 0;
    }
    if (request->found_count == 0 || request->offset >= request->end_offset)
        finish(session, now_us);
}

void request_on_answers(struct resume_session *session, uint64_t now_us)
{
    struct resume_request *request = session->request;
    struct buffer added = request->answers;
    const struct resume_answer *answers = (const void *)added.data;
    size_t count = added.size / sizeof(*answers);
    request->answers = (struct buffer){0};
    request->is_sent = false;
    session->has_looked_up = true;
    if (request->patient_until_us == 0)
        be_patient(session, now_us);

    if (!session->is_cut && request->stage == STAGE_LOOK_UP)
        on_offers(session, answers, count, now_us);
    else if (!session->is_cut)
        on_chunk(session, answers, now_us);
    for (size_t i = 0; i < count; i++)
        position_unref(answers[i].position);
    buffer_fini(&added);
}

/* Its client is not yet among those that any loss concerns, and the offers did not know of it. */
void request_on_loss(struct resume_session *session)
{
    struct resume_request *request = session->request;
    if (session->handed_over_at)
        return;
    if (request && (request->found_count > 0 || request->replayed))
        session_cut(session, "messages for it may have been lost between nodes");
    else if (request)
        request->is_outdated = true;
}

void request_on_skip(struct resume_session *session, const struct source *skipper)
{
    struct resume_request *request = session->request;
    if (!request || session->handed_over_at)
        return;
    if (request->replay_end && source_leaves_gap(skipper, request->replay_end, request->furthest))
        session_cut(session, "its node's messages do not follow on from its replay");
    position_raise(&request->start, (struct stamp){skipper->last.source, skipper->missed});
}
