/* What is sent gathers in the outbox, and net.c decides when it is written. */
#include <errno.h>

#include "server/net/connection.h"

/* Beyond this, gathering saves no more calls and only pushes the bytes out of the cache. */
#define EAGER_WRITE_SIZE (192 * KIB)
#define MAX_VECTORS 128
/* A client that has taken nothing for this long is stuck, and is no reason to slow a replay. */
#define STUCK_US (3 * SECOND_US)

void connection_check_congestion(struct connection *connection)
{
    struct net *net = connection->net;
    bool is_congested = connection->outbox.size > net->max_outbox_size / 4 &&
                        net->loop->now_us - connection->written_us < STUCK_US;
    if (is_congested == connection->is_congested)
        return;
    connection->is_congested = is_congested;
    if (is_congested) {
        stats_add(net->stats, STAT_CONGESTED_CLIENTS, 1);
        net_watch(net, connection);
    } else {
        stats_subtract(net->stats, STAT_CONGESTED_CLIENTS, 1);
    }
}

static void give_up_writing(struct connection *connection)
{
    connection->is_broken = true;
    outbox_fini(&connection->outbox, connection->net->stats);
}

/* The outbox whose bytes go to the socket. */
static struct outbox *prepare_write(struct connection *connection)
{
    struct tls *tls = connection->tls;
    if (!tls)
        return &connection->outbox;
    size_t size = connection->outbox.size;
    tls_seal(tls, &connection->outbox, connection->state == CONNECTION_FLUSHING);
    connection->sealed_bytes += size - connection->outbox.size;
    if (tls->failure)
        give_up_writing(connection);
    return &tls->sealed;
}

/* Returns whether it is worth calling again. */
static bool write_some(struct connection *connection)
{
    struct net *net = connection->net;
    struct outbox *outbox = prepare_write(connection);
    struct iovec vectors[MAX_VECTORS];
    struct msghdr message = {.msg_iov = vectors};
    message.msg_iovlen = outbox_peek(outbox, vectors, MAX_VECTORS);
    if (message.msg_iovlen == 0)
        return false;

    ssize_t size = message.msg_iovlen == 1
                       ? send(connection->fd, vectors[0].iov_base, vectors[0].iov_len, 0)
                       : sendmsg(connection->fd, &message, 0);
    if (size >= 0) {
        connection->written_us = net->loop->now_us;
        connection->written_bytes += (size_t)size;
        stats_add(net->stats, STAT_BYTES_OUT, (size_t)size);
        outbox_consume(outbox, net->stats, (size_t)size);
        if (outbox->size == 0)
            connection->flushed_bytes = connection->sealed_bytes;
    } else if (errno == EAGAIN) {
        connection->is_blocked = true;
    } else if (errno != EINTR) {
        give_up_writing(connection);
        outbox_fini(outbox, net->stats);
    }
    return !connection->is_blocked;
}

void connection_write(struct connection *connection)
{
    list_remove(&connection->write_link);
    while (!connection->is_blocked && write_some(connection))
        continue;
    connection->excused_size = MIN(connection->excused_size, connection->outbox.size);
    connection_check_congestion(connection);
    connection_update_events(connection);
    if (connection->awaits_room && connection_await_room(connection))
        connection->net->handlers->on_room(connection);

    if (connection->state != CONNECTION_FLUSHING || connection->outbox.first ||
        (connection->tls && connection->tls->sealed.first))
        return;
    if (connection->has_ended || shutdown(connection->fd, SHUT_WR) < 0)
        connection_close(connection);
    else
        connection->state = CONNECTION_LINGERING;
}

/* Returns whether a message may be added, of whatever size: only one that finds the outbox already
 * full is too much. */
static bool make_room(struct connection *connection)
{
    struct net *net = connection->net;
    if (!connection_is_sending(connection))
        return false;
    if (connection->outbox.size >= MIN(EAGER_WRITE_SIZE, net->max_outbox_size)) {
        /* Over the limit, it must not be cut for a blockage that the loop has yet to see end. */
        connection->is_blocked &= connection->outbox.size < net->max_outbox_size;
        connection_write(connection);
    }
    if (connection->outbox.size >= net->max_outbox_size + connection->excused_size)
        connection_cut(connection, STAT_CUT_OUTBOX);
    return connection_is_sending(connection);
}

static void schedule_write(struct connection *connection, struct list *queue)
{
    list_remove(&connection->write_link);
    if (!connection->is_blocked && connection_is_sending(connection))
        list_append(queue, &connection->write_link);
}

static void after_growth(struct connection *connection)
{
    if (!list_is_linked(&connection->write_link))
        schedule_write(connection, &connection->net->pushes);
    net_check_memory(connection->net);
}

void connection_send_slowly(struct connection *connection, struct slice head, struct slice body)
{
    if (!make_room(connection))
        return;
    outbox_append(&connection->outbox, connection->net->stats, head);
    outbox_append(&connection->outbox, connection->net->stats, body);
    after_growth(connection);
}

void connection_send_shared(struct connection *connection, struct slice head,
                            struct shared_buffer *shared, struct slice body)
{
    struct stats *stats = connection->net->stats;
    if (!make_room(connection))
        return;
    outbox_append(&connection->outbox, stats, head);
    outbox_share(&connection->outbox, stats, shared, body);
    after_growth(connection);
}

void connection_reply(struct connection *connection, struct buffer *reply)
{
    if (reply->size < BUDGET_SMALL_SIZE) {
        connection_send(connection, SLICE(""), buffer_slice(reply));
        reply->size = 0;
    } else {
        struct shared_buffer *shared =
            shared_buffer_new(connection->net->stats, blob_from_buffer(reply));
        bool had_room = connection_has_room(connection);
        connection_send_shared(connection, SLICE(""), shared, shared->blob->bytes);
        /* Or the next message would cut a subscriber that is reading it as fast as it can. */
        if (had_room && !connection_has_room(connection))
            connection->excused_size = shared->blob->bytes.size;
        shared_buffer_unref(connection->net->stats, shared);
    }
    schedule_write(connection, &connection->net->replies);
}
