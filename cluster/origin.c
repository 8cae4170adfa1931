#include "cluster/origin.h"

#include "cluster/seeds.h"
#include "cluster/update.h"

/* A frame costs NNG far more than its bytes do. So beyond this many in flight, calls wait to fill a
 * frame or for an acknowledgement, whichever comes first. */
#define SHORT_FRAMES 2
#define SHORT_FRAME_BYTES (CLUSTER_MAX_FRAME_SIZE / 2)
#define BUSY_FRAME_BYTES (4 * KIB)

/* What every known member has is still kept, up to this much, for one that we have yet to meet. */
#define SPARE_LOG_BYTES (4 * MIB)

struct pending_call {
    uint64_t end;
    void *token;
};

struct sent_frame {
    uint64_t end;
    uint64_t sent_at;
};

void origin_init(struct origin *origin)
{
    journal_init(&origin->log);
    origin->calls = RING_OF(struct pending_call);
    origin->window = RING_OF(struct sent_frame);
}

void origin_fini(struct origin *origin)
{
    journal_fini(&origin->log);
    ring_fini(&origin->calls);
    ring_fini(&origin->window);
}

void origin_call(struct cluster *cluster, struct blob *call, void *token)
{
    struct origin *origin = &cluster->origin;
    origin->calls_since_frame++;
    journal_append(&origin->log, uptime_us(cluster), call);
    *(struct pending_call *)ring_push(&origin->calls) =
        (struct pending_call){origin->log.head, token};
}

void origin_on_answer(struct cluster *cluster, uint64_t position, struct slice answer)
{
    const struct cluster_application *application = &cluster->options.application;
    const struct origin *origin = &cluster->origin;
    /* The calls that have not settled are the newest in the log. */
    size_t later = journal_count_after(&origin->log, position);
    if (later >= origin->calls.count)
        return;
    const struct pending_call *call = ring_at(&origin->calls, origin->calls.count - later - 1);
    if (call->end == position)
        application->on_answer(application->context, call->token, answer);
}

/* Up to where no member in step owes us an acknowledgement. */
static uint64_t cleared_position(const struct cluster *cluster)
{
    uint64_t cleared = cluster->origin.sent;
    LIST_FOR_EACH (link, &cluster->members) {
        const struct feed *feed = &member_of(link)->feed;
        if (feed->state == MEMBER_IN_STEP)
            cleared = MIN(cleared, MAX(feed->acked, feed->waits_from));
    }
    return cleared;
}

static void settle(struct cluster *cluster)
{
    const struct cluster_application *application = &cluster->options.application;
    struct origin *origin = &cluster->origin;
    uint64_t cleared = cleared_position(cluster);

    const struct sent_frame *frame;
    while ((frame = ring_at(&origin->window, 0)) && frame->end <= cleared)
        ring_pop(&origin->window);

    const struct pending_call *call;
    while ((call = ring_at(&origin->calls, 0)) && call->end <= cleared) {
        origin->settled = call->end;
        application->on_settled(application->context, call->token);
        ring_pop(&origin->calls);
    }
}

bool cluster_is_gathering(const struct cluster *cluster)
{
    return cluster->now_us < cluster->origin.gather_until_us;
}

static bool may_send(const struct cluster *cluster)
{
    const struct origin *origin = &cluster->origin;
    uint64_t unsent = origin->log.head - origin->sent;
    if (unsent >= SHORT_FRAME_BYTES)
        return origin->window.count < WINDOW_FRAMES;
    return unsent > 0 && origin->window.count < SHORT_FRAMES && !cluster_is_gathering(cluster);
}

/* Up to where every member that we know of, in whatever state, has our calls. */
static uint64_t acked_position(const struct cluster *cluster)
{
    uint64_t acked = cluster->origin.settled;
    LIST_FOR_EACH (link, &cluster->members)
        acked = MIN(acked, member_of(link)->feed.acked);
    return acked;
}

static void trim(struct cluster *cluster)
{
    struct journal *log = &cluster->origin.log;
    size_t limit = cluster->options.replay_log_size;
    uint64_t acked = acked_position(cluster);
    bool knows_everyone = cluster->member_count > 0 && seeds_are_all_found(cluster);
    size_t spare = knows_everyone ? MIN(SPARE_LOG_BYTES, limit) : limit;

    const struct journal_entry *oldest;
    while ((oldest = journal_oldest(log)) && oldest->end <= cluster->origin.settled) {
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

void origin_advance(struct cluster *cluster)
{
    struct origin *origin = &cluster->origin;
    for (settle(cluster); may_send(cluster); settle(cluster)) {
        /* A frame of one small call is a conversation, which gathering would only slow down. */
        if (origin->calls_since_frame > 1 || origin->log.head - origin->sent >= BUSY_FRAME_BYTES)
            origin->gather_until_us = cluster->now_us + cluster->options.gather_us;
        origin->calls_since_frame = 0;
        origin->sent = update_broadcast(cluster, origin->sent, origin->log.head);
        *(struct sent_frame *)ring_push(&origin->window) =
            (struct sent_frame){origin->sent, cluster->awake_us};
    }
    trim(cluster);
}

uint64_t origin_time_waited_us(const struct cluster *cluster, const struct feed *feed)
{
    const struct sent_frame *frame;
    for (size_t i = 0; (frame = ring_at(&cluster->origin.window, i)); i++)
        if (frame->end > MAX(feed->acked, feed->waits_from))
            return awake_since(cluster, frame->sent_at);
    return 0;
}
