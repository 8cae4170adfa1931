#include "cluster/receiver.h"

#include "cluster/members.h"
#include "cluster/reliable.h"

/* Bare progress is not worth piling up for a member that is not reading our answers. */
#define MAX_UNACKED_REPORTS 1024
/* A frame is prompt if it took at most one of so many parts of the member timeout. */
#define PROMPT_PARTS 200

static uint64_t age_us(const struct wire_update *update, uint64_t their_us)
{
    return update->sent_us - MIN(their_us, update->sent_us);
}

/* Never goes back, or a subscriber could be given one old batch and then denied the next. */
static uint64_t advance_made(struct receiver *receiver, uint64_t made_us)
{
    receiver->made_us = MAX(receiver->made_us, made_us);
    return receiver->made_us;
}

static bool has_subscribers(const struct cluster *cluster)
{
    return cluster->options.application.has_subscribers(cluster->options.application.context);
}

void receiver_report_loss(struct cluster *cluster, uint64_t until_us)
{
    if (has_subscribers(cluster))
        cluster->options.application.on_loss(cluster->options.application.context, until_us);
}

static void skip_lost(struct cluster *cluster, struct member *member,
                      const struct wire_update *update)
{
    struct receiver *receiver = &member->receiver;
    uint64_t until_us = latest_time_us(cluster, age_us(update, update->floor_us));
    receiver_report_loss(cluster, advance_made(receiver, until_us));
    assembler_skip(&receiver->batches, update->floor);
}

static void run_batch(struct cluster *cluster, struct member *member,
                      const struct wire_update *update, const struct assembled *batch)
{
    const struct cluster_application *application = &cluster->options.application;
    struct receiver *receiver = &member->receiver;
    struct cluster_batch_id id = {
        .origin = member->incarnation,
        .position = batch->end,
        .epoch = member->epoch,
        .wants_answer = receiver->is_waited_for && batch->end > receiver->waits_from,
    };
    if (receiver->unanswered++ == 0)
        receiver->answered = batch->start;
    uint64_t made_us = advance_made(receiver, latest_time_us(cluster, age_us(update, batch->tag)));
    application->on_batch(application->context, batch->body, made_us, id);
}

/* Whether the update puts a hole before our doubt began, or cannot have been held up for long. */
static bool dates_hole(const struct cluster *cluster, const struct receiver *receiver,
                       const struct wire_update *update, uint64_t sent_us)
{
    return cluster->now_us - sent_us <= cluster->options.member_timeout_us / PROMPT_PARTS ||
           (update->floor > receiver->batches.position &&
            latest_time_us(cluster, age_us(update, update->floor_us)) <= receiver->doubted_us);
}

/* Frames that were held up make a hole look younger than it is, and each a little larger.
 * Acting on them would disconnect, again and again, subscribers who have missed nothing, such as
 * those who have just come back. On a slow link no fresher one ever comes, so the wait has an end.
 */
static bool awaits_fresher_frame(struct cluster *cluster, struct member *member,
                                 const struct wire_update *update, uint64_t sent_us)
{
    struct receiver *receiver = &member->receiver;
    uint64_t timeout_us = cluster->options.member_timeout_us;
    bool is_stale = uptime_us(cluster) - member->echo_us > timeout_us;
    if (receiver->is_doubting) {
        receiver->is_doubting = (is_stale || !dates_hole(cluster, receiver, update, sent_us)) &&
                                awake_since(cluster, receiver->doubted_at) < 2 * timeout_us;
    } else if (update->floor > receiver->batches.position && is_stale && has_subscribers(cluster)) {
        receiver->is_doubting = true;
        receiver->doubted_at = cluster->awake_us;
        receiver->doubted_us = cluster->now_us;
    }
    return receiver->is_doubting;
}

/* Those who were surely there before the hole need not wait for a fresher frame. */
static void report_certain_loss(struct cluster *cluster, const struct wire_update *update,
                                uint64_t sent_us)
{
    uint64_t least_age_us = age_us(update, update->floor_us);
    uint64_t most_age_us = 2 * least_age_us - less_drift(least_age_us);
    receiver_report_loss(cluster, sent_us - MIN(most_age_us, sent_us));
}

void receiver_on_update(struct cluster *cluster, struct member *member,
                        const struct wire_update *update, uint64_t sent_us)
{
    struct receiver *receiver = &member->receiver;
    receiver->settled = MAX(receiver->settled, update->settled);
    /* At a first meeting a hole is usual, and concerns only subscribers older than the log. */
    if (update->floor > receiver->batches.position && receiver->has_started &&
        !receiver->is_doubting && has_subscribers(cluster))
        log_warning(cluster->options.log, "messages from member %s can no longer be replayed",
                    member_label(member).text);
    if (awaits_fresher_frame(cluster, member, update, sent_us)) {
        if (update->floor > receiver->batches.position)
            report_certain_loss(cluster, update, sent_us);
        return;
    }
    if (update->floor > receiver->batches.position)
        skip_lost(cluster, member, update);
    if (receiver->settled > receiver->batches.position && !has_subscribers(cluster))
        assembler_skip(&receiver->batches, receiver->settled);
    receiver->has_started = true;

    struct wire_segment segment = update->batches;
    struct assembled batch;
    while (assembler_next(&receiver->batches, &segment, &batch)) {
        run_batch(cluster, member, update, &batch);
        blob_unref(batch.body);
    }
    /* For a member that is not waited for, the broadcast is too far ahead to be of use. */
    if (receiver->is_waited_for)
        assembler_keep(&receiver->batches, segment);
}

static void post_progress(struct cluster *cluster, struct member *member, uint64_t position,
                          struct slice answer)
{
    struct blob *copy = blob_copy(answer);
    reliable_send(cluster, &member->answers, position, copy);
    blob_unref(copy);
    member->receiver.reported = position;
    member->receiver.has_reported = true;
}

void receiver_on_answer(struct cluster *cluster, struct member *member, struct cluster_batch_id id,
                        struct slice answer)
{
    CHECK(member->receiver.unanswered > 0);
    member->receiver.unanswered--;
    member->receiver.answered = id.position;
    if (id.wants_answer)
        post_progress(cluster, member, id.position, answer);
}

void receiver_report(struct cluster *cluster, struct member *member)
{
    const struct receiver *receiver = &member->receiver;
    uint64_t done = receiver->unanswered > 0 ? receiver->answered : receiver->batches.position;
    if (receiver->has_started && (!receiver->has_reported || done > receiver->reported) &&
        member->answers.out.entries.count < MAX_UNACKED_REPORTS)
        post_progress(cluster, member, done, SLICE(""));
}
