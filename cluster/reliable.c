#include "cluster/reliable.h"

/* A backlog this small is repeated whole in every peer header. That makes each peer header complete
 * in itself, so it may go on either link, and one that is lost or overtaken costs nothing. */
#define SMALL_BACKLOG_BYTES KIB
#define MAX_SEGMENT_BYTES (58 * KIB) /* three fit a frame beside a peer list and the departures */
#define WINDOW_BYTES (6 * MAX_SEGMENT_BYTES)

void reliable_init(struct reliable_channel *channel)
{
    *channel = (struct reliable_channel){0};
    journal_init(&channel->out);
}

void reliable_fini(struct reliable_channel *channel)
{
    journal_fini(&channel->out);
    assembler_fini(&channel->in);
}

size_t reliable_backlog(const struct reliable_channel *channel)
{
    return channel->out.head - channel->acked;
}

void reliable_send(struct cluster *cluster, struct reliable_channel *channel, uint64_t tag,
                   struct blob *body)
{
    if (reliable_backlog(channel) == 0)
        channel->advanced_at = cluster->awake_us;
    journal_append(&channel->out, tag, body);
}

bool reliable_fits_broadcast(const struct reliable_channel *channel)
{
    return reliable_backlog(channel) <= SMALL_BACKLOG_BYTES;
}

bool reliable_is_due(const struct reliable_channel *channel)
{
    return channel->sent < MIN(channel->out.head, channel->acked + WINDOW_BYTES) ||
           channel->in.position - channel->in_acked > WINDOW_BYTES / 4;
}

struct wire_channel reliable_take_ack(struct reliable_channel *channel)
{
    channel->in_acked = channel->in.position;
    return (struct wire_channel){channel->in_acked, {.bytes = SLICE("")}};
}

struct wire_channel reliable_take(struct reliable_channel *channel, enum link_kind kind,
                                  struct buffer *scratch)
{
    uint64_t from = channel->acked;
    uint64_t to = channel->out.head;
    if (!reliable_fits_broadcast(channel)) {
        from = channel->sent_direct;
        to = MIN(to, MIN(from + MAX_SEGMENT_BYTES, channel->acked + WINDOW_BYTES));
        if (kind == LINK_BROADCAST)
            to = from;
    }
    channel->sent = MAX(channel->sent, to);
    if (kind == LINK_DIRECT)
        channel->sent_direct = to;

    scratch->size = 0;
    journal_read(&channel->out, from, to, scratch);
    return (struct wire_channel){reliable_take_ack(channel).acked, {from, buffer_slice(scratch)}};
}

void reliable_on_ack(struct cluster *cluster, struct reliable_channel *channel, uint64_t acked)
{
    if (acked <= channel->acked || acked > channel->out.head)
        return;
    channel->acked = acked;
    channel->sent = MAX(channel->sent, acked);
    channel->sent_direct = MAX(channel->sent_direct, acked);
    channel->advanced_at = cluster->awake_us;
    while (journal_oldest(&channel->out) && journal_oldest(&channel->out)->end <= acked)
        journal_drop_oldest(&channel->out);
}

void reliable_resend(struct cluster *cluster, struct reliable_channel *channel)
{
    channel->sent = channel->acked;
    channel->sent_direct = channel->acked;
    channel->advanced_at = cluster->awake_us;
}

void reliable_tick(struct cluster *cluster, struct reliable_channel *channel)
{
    if (reliable_backlog(channel) > 0 &&
        awake_since(cluster, channel->advanced_at) >= resend_us(cluster))
        reliable_resend(cluster, channel);
}

size_t reliable_memory(const struct reliable_channel *channel)
{
    return journal_memory(&channel->out) + channel->in.body.size;
}
