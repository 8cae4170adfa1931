#include "cluster/intake.h"

#include "cluster/mail.h"
#include "cluster/members.h"

/* Bare progress is not worth piling up for a member that is not reading its mail. */
#define MAX_UNACKED_REPORTS 1024

static uint64_t age_us(const struct wire_update *update, uint64_t their_us)
{
    return update->sent_us - MIN(their_us, update->sent_us);
}

/* Never goes back, or a subscriber could be given one old call and then denied the next. */
static uint64_t advance_made(struct intake *intake, uint64_t made_us)
{
    intake->made_us = MAX(intake->made_us, made_us);
    return intake->made_us;
}

static bool has_subscribers(const struct cluster *cluster)
{
    return cluster->options.application.has_subscribers(cluster->options.application.context);
}

void intake_report_loss(struct cluster *cluster, uint64_t until_us)
{
    if (has_subscribers(cluster))
        cluster->options.application.on_loss(cluster->options.application.context, until_us);
}

static void skip_lost(struct cluster *cluster, struct member *member,
                      const struct wire_update *update)
{
    struct intake *intake = &member->intake;
    uint64_t until_us = latest_time_us(cluster, age_us(update, update->floor_us));
    intake_report_loss(cluster, advance_made(intake, until_us));
    assembler_skip(&intake->calls, update->floor);
}

static void run_call(struct cluster *cluster, struct member *member,
                     const struct wire_update *update, const struct assembled *call)
{
    const struct cluster_application *application = &cluster->options.application;
    struct intake *intake = &member->intake;
    struct cluster_ticket ticket = {
        .origin = member->incarnation,
        .position = call->end,
        .tie = member->tie,
        .wants_answer = intake->is_waited_for && call->end > intake->waits_from,
    };
    if (intake->unanswered++ == 0)
        intake->answered = call->start;
    uint64_t made_us = advance_made(intake, latest_time_us(cluster, age_us(update, call->tag)));
    application->on_call(application->context, call->body, made_us, ticket);
}

/* Frames that were held up make a hole look younger than it is, and each a little larger.
 * Acting on them would disconnect, again and again, subscribers who have missed nothing. On a slow
 * link no fresher one ever comes, so the wait has an end. */
static bool awaits_fresher_frame(struct cluster *cluster, struct member *member, uint64_t floor)
{
    struct intake *intake = &member->intake;
    uint64_t timeout_us = cluster->options.member_timeout_us;
    bool is_stale = uptime_us(cluster) - member->echo_us > timeout_us;
    if (!intake->is_doubting)
        intake->doubted_at = cluster->awake_us;
    intake->is_doubting = floor > intake->calls.position && is_stale && has_subscribers(cluster) &&
                          awake_since(cluster, intake->doubted_at) < 2 * timeout_us;
    return intake->is_doubting;
}

/* Those who were surely there before the hole need not wait for a fresher frame. */
static void report_certain_loss(struct cluster *cluster, const struct wire_update *update,
                                uint64_t sent_us)
{
    uint64_t least_age_us = age_us(update, update->floor_us);
    uint64_t most_age_us = 2 * least_age_us - less_drift(least_age_us);
    intake_report_loss(cluster, sent_us - MIN(most_age_us, sent_us));
}

void intake_on_update(struct cluster *cluster, struct member *member,
                      const struct wire_update *update, uint64_t sent_us)
{
    struct intake *intake = &member->intake;
    intake->settled = MAX(intake->settled, update->settled);
    /* At a first meeting a hole is usual, and concerns only subscribers older than the log. */
    if (update->floor > intake->calls.position && intake->has_started && !intake->is_doubting &&
        has_subscribers(cluster))
        log_warning(cluster->options.log, "messages from member %s can no longer be replayed",
                    member_label(member).text);
    if (awaits_fresher_frame(cluster, member, update->floor)) {
        report_certain_loss(cluster, update, sent_us);
        return;
    }
    if (update->floor > intake->calls.position)
        skip_lost(cluster, member, update);
    if (intake->settled > intake->calls.position && !has_subscribers(cluster))
        assembler_skip(&intake->calls, intake->settled);
    intake->has_started = true;

    struct wire_segment segment = update->calls;
    struct assembled call;
    while (assembler_next(&intake->calls, &segment, &call)) {
        run_call(cluster, member, update, &call);
        blob_unref(call.body);
    }
    /* For a member that is not waited for, the broadcast is too far ahead to be of use. */
    if (intake->is_waited_for)
        assembler_keep(&intake->calls, segment);
}

static void post_progress(struct cluster *cluster, struct member *member, uint64_t position,
                          struct slice answer)
{
    struct blob *copy = blob_copy(answer);
    mail_post(cluster, &member->answers, position, copy);
    blob_unref(copy);
    member->intake.reported = position;
    member->intake.has_reported = true;
}

void intake_on_answer(struct cluster *cluster, struct member *member, struct cluster_ticket ticket,
                      struct slice answer)
{
    CHECK(member->intake.unanswered > 0);
    member->intake.unanswered--;
    member->intake.answered = ticket.position;
    if (ticket.wants_answer)
        post_progress(cluster, member, ticket.position, answer);
}

void intake_report(struct cluster *cluster, struct member *member)
{
    const struct intake *intake = &member->intake;
    uint64_t done = intake->unanswered > 0 ? intake->answered : intake->calls.position;
    if (intake->has_started && (!intake->has_reported || done > intake->reported) &&
        member->answers.out.entries.count < MAX_UNACKED_REPORTS)
        post_progress(cluster, member, done, SLICE(""));
}
