#include "cluster/progress.h"

#include "cluster/lease.h"
#include "cluster/members.h"
#include "cluster/send_log.h"
#include "cluster/update.h"

/* With the member's answers and unicasts, a round must fit NNG's queue for the direct link. */
#define ROUND_FRAMES 8
#define WINDOW_BYTES (WINDOW_FRAMES * CLUSTER_MAX_FRAME_SIZE)
/* Replay waits for subscribers, but goes no slower than 256 KiB a second, so that one which barely
 * reads cannot starve the others on its node. */
#define MAX_ROUND_PAUSE_US (8 * SECOND_US)

void progress_on_ack(struct cluster *cluster, struct member *member, uint64_t position,
                     struct slice answer)
{
    struct progress *progress = &member->progress;
    if (position > cluster->send_log.sent ||
        (progress->has_reported && position <= progress->acked))
        return;
    progress->has_reported = true;
    progress->acked = position;
    progress->advanced_at = cluster->awake_us;
    if (answer.size > 0)
        send_log_on_answer(cluster, position, answer);

    if (progress->state == MEMBER_LAGGING && member_is_linked(member) &&
        position < cluster->send_log.sent) {
        progress->state = MEMBER_CATCHING_UP;
        progress->missed_until = cluster->send_log.sent;
        /* An old round is lost; a recent one is what the member is acknowledging. */
        if (awake_since(cluster, progress->replayed_at) >= resend_us(cluster))
            progress->replayed = 0;
        log_info(cluster->options.log, "member %s is catching up, %zu bytes behind",
                 member_label(member).text, (size_t)(cluster->send_log.sent - position));
    }
}

void progress_lag(struct cluster *cluster, struct member *member, const char *reason)
{
    if (member->progress.state == MEMBER_LAGGING)
        return;
    if (member->progress.state == MEMBER_IN_STEP)
        cluster->status.times_lagging++;
    member->progress.state = MEMBER_LAGGING;
    member->progress.lagged_at = cluster->awake_us;
    member->progress.lagged_serial = cluster->serial;
    member->progress.lagged_heard_serial = member->links.heard_serial[LINK_BROADCAST];
    log_warning(cluster->options.log, "member %s is lagging: %s", member_label(member).text,
                reason);
}

void progress_on_links_lost(struct cluster *cluster, struct member *member)
{
    /* One that is in step has our lease, and is most likely back within a round trip or two. */
    if (member->progress.state == MEMBER_CATCHING_UP)
        progress_lag(cluster, member, "the connection closed");
}

void progress_on_links_ready(struct cluster *cluster, struct member *member)
{
    member->progress.repair_until = cluster->send_log.sent;
    member->progress.replayed = 0;
}

/* How much longer it counts as hearing us, unless it shows so again. Its own heartbeats do not. */
static uint64_t listening_left_us(const struct cluster *cluster, const struct member *member)
{
    uint64_t patience_us = cluster->options.member_timeout_us + 2 * heartbeat_us(cluster);
    uint64_t unheard_us = awake_since(cluster, member->echoed_at);
    return member->echo_us > 0 ? patience_us - MIN(unheard_us, patience_us) : 0;
}

static bool is_listening(const struct cluster *cluster, const struct member *member)
{
    return listening_left_us(cluster, member) > 0;
}

uint64_t progress_timeout_us(const struct cluster *cluster)
{
    return cluster->options.member_timeout_us - cluster_tick_us(cluster);
}

uint64_t progress_patience_us(const struct cluster *cluster, const struct member *member)
{
    uint64_t timeout_us = progress_timeout_us(cluster);
    uint64_t waited_us = MIN(send_log_time_waited_us(cluster, &member->progress), timeout_us);
    return MIN(timeout_us - waited_us, listening_left_us(cluster, member));
}

/* Under full load a member's reports are always more than a window old by the time they arrive, so
 * being only a moment behind counts as near too. But not before it has what it missed, however fast
 * that was made: once it is in step, replay no longer waits for its subscribers. One that is few
 * bytes but a long time behind is slow, and would only time out again. */
static bool is_near(const struct cluster *cluster, const struct progress *progress)
{
    const struct journal_entry *next = journal_find(&cluster->send_log.journal, progress->acked);
    uint64_t timeout_us = cluster->options.member_timeout_us;
    bool is_within_window = cluster->send_log.sent - progress->acked <= WINDOW_BYTES;
    return next && (is_within_window || progress->acked >= progress->missed_until) &&
           uptime_us(cluster) - next->tag < timeout_us / (is_within_window ? 2 : 20);
}

/* After a partition TCP revives each connection in its own time. While a broadcast link is still
 * stuck, every batch would wait to be sent again on the direct one. */
static bool are_broadcasts_moving(const struct member *member)
{
    const struct links *links = &member->links;
    bool are_links_new = links->stage_at >= member->progress.lagged_at;
    return are_links_new ||
           (links->confirmed_serial[LINK_BROADCAST] > member->progress.lagged_serial &&
            links->heard_serial[LINK_BROADCAST] > member->progress.lagged_heard_serial);
}

/* Waiting for a member that would only time out again would delay replies over and over. */
static bool is_fit_to_wait_for(const struct cluster *cluster, const struct member *member)
{
    const struct progress *progress = &member->progress;
    uint64_t timeout_us = cluster->options.member_timeout_us;
    if (member->echo_us == 0 || uptime_us(cluster) - member->echo_us >= timeout_us ||
        member->round_trip_us >= timeout_us / 2 || !are_broadcasts_moving(member))
        return false;
    return progress->acked == cluster->send_log.sent ||
           (progress->state == MEMBER_CATCHING_UP && is_near(cluster, progress));
}

static void take_in_step(struct cluster *cluster, struct member *member)
{
    struct progress *progress = &member->progress;
    progress->state = MEMBER_IN_STEP;
    progress->waits_from = cluster->send_log.sent;
    progress->repair_until = cluster->send_log.sent;
    member->is_peer_list_due = true;
    log_info(cluster->options.log, "member %s is in step", member_label(member).text);
}

static void replay_round(struct cluster *cluster, struct member *member)
{
    struct progress *progress = &member->progress;
    uint64_t from = MAX(progress->acked, cluster->send_log.journal.floor);
    progress->replayed = from;
    progress->replayed_at = cluster->awake_us;
    for (int i = 0; i < ROUND_FRAMES && progress->replayed < cluster->send_log.sent; i++)
        progress->replayed =
            update_send(cluster, member, progress->replayed, cluster->send_log.sent);
    cluster->status.replayed_bytes += progress->replayed - from;
}

/* Pausing protects outboxes, but not at the price of the log overtaking the member. */
static bool should_pause(const struct cluster *cluster, const struct progress *progress)
{
    return progress->state == MEMBER_CATCHING_UP && progress->is_congested &&
           awake_since(cluster, progress->replayed_at) < MAX_ROUND_PAUSE_US &&
           journal_memory_after(&cluster->send_log.journal, progress->acked) <
               cluster->options.replay_log_size / 8 * 7;
}

static bool has_timed_out(const struct cluster *cluster, const struct progress *progress)
{
    uint64_t waited_us = progress->state == MEMBER_IN_STEP
                             ? send_log_time_waited_us(cluster, progress)
                             : awake_since(cluster, progress->advanced_at);
    return waited_us >= progress_timeout_us(cluster);
}

/* The last round has arrived, and there is more that the broadcast will not bring. */
static bool is_round_due(const struct cluster *cluster, const struct progress *progress)
{
    uint64_t wanted =
        progress->state == MEMBER_IN_STEP ? progress->repair_until : cluster->send_log.sent;
    return progress->state != MEMBER_LAGGING && progress->acked >= progress->replayed &&
           progress->acked < wanted && !should_pause(cluster, progress);
}

/* A frame seems to be lost. A lagging member is not given time to show that, for the log fills. */
static bool is_resend_due(const struct cluster *cluster, const struct member *member)
{
    const struct progress *progress = &member->progress;
    uint64_t since_at = progress->state == MEMBER_LAGGING
                            ? progress->replayed_at
                            : MAX(progress->replayed_at, progress->advanced_at);
    return progress->acked < cluster->send_log.sent && is_listening(cluster, member) &&
           awake_since(cluster, since_at) >= resend_us(cluster);
}

void progress_advance(struct cluster *cluster, struct member *member)
{
    struct progress *progress = &member->progress;
    if (progress->acked == cluster->send_log.sent || should_pause(cluster, progress))
        progress->advanced_at = cluster->awake_us;
    else if (has_timed_out(cluster, progress))
        progress_lag(cluster, member, "it has not answered within member-timeout");
    if (progress->state == MEMBER_IN_STEP && !is_listening(cluster, member) &&
        !lease_binds_us(cluster, member))
        progress_lag(cluster, member, "it does not answer heartbeats");

    if (!member_is_linked(member) || !progress->has_reported)
        return;
    if (progress->state != MEMBER_IN_STEP && is_fit_to_wait_for(cluster, member))
        take_in_step(cluster, member);
    if (is_resend_due(cluster, member)) {
        progress->repair_until = cluster->send_log.sent;
        replay_round(cluster, member);
    } else if (is_round_due(cluster, progress)) {
        replay_round(cluster, member);
    }
}
