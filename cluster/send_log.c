#include "cluster/send_log.h"

#include "cluster/seeds.h"
#include "cluster/update.h"

/* A frame costs NNG far more than its bytes do. So beyond this many in flight, batches wait to fill
 * a frame or for an acknowledgement, whichever comes first. */
#define SHORT_FRAMES 2
#define SHORT_FRAME_BYTES (CLUSTER_MAX_FRAME_SIZE / 2)
#define BUSY_FRAME_BYTES (4 * KIB)

/* What every known member has is still kept, up to this much, for one that we have yet to meet. */
#define SPARE_LOG_BYTES (4 * MIB)

struct pending_batch {
    uint64_t end;
    void *token;
};

struct sent_frame {
    uint64_t end;
    uint64_t sent_at;
};

void send_log_init(struct send_log *send_log)
{
    journal_init(&send_log->journal);
    send_log->batches = RING_OF(struct pending_batch);
    send_log->window = RING_OF(struct sent_frame);
}

void send_log_fini(struct send_log *send_log)
{
    journal_fini(&send_log->journal);
    ring_fini(&send_log->batches);
    ring_fini(&send_log->window);
}

void send_log_append(struct cluster *cluster, struct blob *batch, void *token)
{
    struct send_log *send_log = &cluster->send_log;
    send_log->batches_since_frame++;
    journal_append(&send_log->journal, uptime_us(cluster), batch);
    *(struct pending_batch *)ring_push(&send_log->batches) =
        (struct pending_batch){send_log->journal.head, token};
}

void send_log_on_answer(struct cluster *cluster, uint64_t position, struct slice answer)
{
    const struct cluster_application *application = &cluster->options.application;
    const struct send_log *send_log = &cluster->send_log;
    /* The batches that have not settled are the newest in the log. */
    size_t later = journal_count_after(&send_log->journal, position);
    if (later >= send_log->batches.count)
        return;
    const struct pending_batch *batch =
        ring_at(&send_log->batches, send_log->batches.count - later - 1);
    if (batch->end == position)
        application->on_answer(application->context, batch->token, answer);
}

/* Up to where no member in step owes us an acknowledgement. */
static uint64_t cleared_position(const struct cluster *cluster)
{
    uint64_t cleared = cluster->send_log.sent;
    LIST_FOR_EACH (link, &cluster->members) {
        const struct progress *progress = &member_of(link)->progress;
        if (progress->state == MEMBER_IN_STEP)
            cleared = MIN(cleared, MAX(progress->acked, progress->waits_from));
    }
    return cleared;
}

static void settle(struct cluster *cluster)
{
    const struct cluster_application *application = &cluster->options.application;
    struct send_log *send_log = &cluster->send_log;
    uint64_t cleared = cleared_position(cluster);

    const struct sent_frame *frame;
    while ((frame = ring_at(&send_log->window, 0)) && frame->end <= cleared)
        ring_pop(&send_log->window);

    const struct pending_batch *batch;
    while ((batch = ring_at(&send_log->batches, 0)) && batch->end <= cleared) {
        send_log->settled = batch->end;
        application->on_settled(application->context, batch->token);
        ring_pop(&send_log->batches);
    }
}

bool cluster_is_gathering(const struct cluster *cluster)
{
    return cluster->now_us < cluster->send_log.gather_until_us;
}

static bool may_send(const struct cluster *cluster)
{
    const struct send_log *send_log = &cluster->send_log;
    uint64_t unsent = send_log->journal.head - send_log->sent;
    if (unsent >= SHORT_FRAME_BYTES)
        return send_log->window.count < WINDOW_FRAMES;
    return unsent > 0 && send_log->window.count < SHORT_FRAMES && !cluster_is_gathering(cluster);
}

/* Up to where every member that we know of, in whatever state, has our batches. */
static uint64_t acked_position(const struct cluster *cluster)
{
    uint64_t acked = cluster->send_log.settled;
    LIST_FOR_EACH (link, &cluster->members)
        acked = MIN(acked, member_of(link)->progress.acked);
    return acked;
}

static void trim(struct cluster *cluster)
{
    struct journal *log = &cluster->send_log.journal;
    size_t limit = cluster->options.replay_log_size;
    uint64_t acked = acked_position(cluster);
    bool knows_everyone = cluster->member_count > 0 && seeds_are_all_found(cluster);
    size_t spare = knows_everyone ? MIN(SPARE_LOG_BYTES, limit) : limit;

    const struct journal_entry *oldest;
    while ((oldest = journal_oldest(log)) && oldest->end <= cluster->send_log.settled) {
        if (oldest->end > acked) {
            if (journal_memory(log) <= limit)
                break;
            cluster->status.overflown_bytes += oldest->end - log->floor;
        } else if (journal_memory(log) <= spare &&
                   uptime_us(cluster) - oldest->tag < GONE_AFTER_US) {
            break;
        }
        journal_drop_oldest(log);
    }
}

void send_log_advance(struct cluster *cluster)
{
    struct send_log *send_log = &cluster->send_log;
    for (settle(cluster); may_send(cluster); settle(cluster)) {
        /* A frame of one small batch is a conversation, which gathering would only slow down. */
        if (send_log->batches_since_frame > 1 ||
            send_log->journal.head - send_log->sent >= BUSY_FRAME_BYTES)
            send_log->gather_until_us = cluster->now_us + cluster->options.gather_us;
        send_log->batches_since_frame = 0;
        send_log->sent = update_broadcast(cluster, send_log->sent, send_log->journal.head);
        *(struct sent_frame *)ring_push(&send_log->window) =
            (struct sent_frame){send_log->sent, cluster->awake_us};
    }
    trim(cluster);
}

uint64_t send_log_time_waited_us(const struct cluster *cluster, const struct progress *progress)
{
    const struct sent_frame *frame;
    for (size_t i = 0; (frame = ring_at(&cluster->send_log.window, i)); i++)
        if (frame->end > MAX(progress->acked, progress->waits_from))
            return awake_since(cluster, frame->sent_at);
    return 0;
}
