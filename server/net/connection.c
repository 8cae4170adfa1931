#include "server/net/connection.h"

#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A closing client gets this long after it last took any of what it is owed. */
#define CLOSING_PATIENCE_US (10 * SECOND_US)
#define LINGER_QUIET_US (100 * MILLISECOND_US)

static void on_events(uv_poll_t *poll, int status, int events)
{
    struct connection *connection = CONTAINER_OF(poll, struct connection, poll);
    loop_read_clock(connection->net->loop);
    net_check_stall(connection->net);
    if (status < 0) {
        /* libuv has stopped watching. Reading and writing will each find out what is wrong. */
        events = connection->watched_events;
        connection->watched_events = 0;
    }
    if (events & UV_WRITABLE) {
        connection->is_blocked = false;
        connection_write(connection);
    }
    if (events & UV_READABLE && connection->state != CONNECTION_CLOSED)
        connection_read(connection);
    if (events & UV_DISCONNECT)
        connection_on_hang_up(connection);
    connection_update_events(connection);
}

void connection_update_events(struct connection *connection)
{
    int events = (connection->has_ended || connection->is_choked ? 0 : UV_READABLE) |
                 (connection->is_choked && !connection->has_hung_up ? UV_DISCONNECT : 0) |
                 (connection->is_blocked ? UV_WRITABLE : 0);
    if (events == connection->watched_events || connection->state == CONNECTION_CLOSED)
        return;
    connection->watched_events = events;
    uv_poll_start(&connection->poll, events, on_events);
}

void connection_open(struct connection *connection, struct net *net, int fd, struct tls *tls)
{
    *connection = (struct connection){.net = net, .tls = tls, .fd = fd};
    connection->read_us = connection->written_us = net->loop->now_us;
    list_append(&net->connections, &connection->link);
    list_init(&connection->write_link);
    list_init(&connection->resume_link);
    list_init(&connection->watch_link);
    if (tls) {
        tls->started_us = net->loop->now_us;
        net_watch(net, connection);
    }
    getpeername(fd, &connection->remote.any, &(socklen_t){sizeof(connection->remote)});
    connection_expect_proxy_header(connection);
    CHECK(uv_poll_init(&net->loop->uv, &connection->poll, fd) == 0);
    connection_update_events(connection);
    net_check_stall(net);
    if (net->loop->now_us < net->stalled_until_us)
        connection_check_abandoned(connection);
}

void connection_finish(struct connection *connection)
{
    if (connection->state != CONNECTION_OPEN)
        return;
    connection->state = CONNECTION_FLUSHING;
    connection->written_us = connection->net->loop->now_us;
    connection->is_choked = false;
    net_watch(connection->net, connection);
    connection_update_events(connection);
    connection_write(connection);
}

static void on_poll_closed(uv_handle_t *poll)
{
    struct connection *connection = CONTAINER_OF(poll, struct connection, poll);
    buffer_fini(&connection->input);
    list_remove(&connection->link);
    connection->net->handlers->on_closed(connection);
}

void connection_close(struct connection *connection)
{
    if (connection->state == CONNECTION_CLOSED)
        return;
    connection->transmitted_bytes = connection_transmitted(connection);
    connection->state = CONNECTION_CLOSED;
    outbox_fini(&connection->outbox, connection->net->stats);
    tls_free(connection->tls);
    connection->tls = NULL;
    connection_check_congestion(connection);
    connection_charge(connection, 0, 0);
    budget_end_upload(connection->net->budget, &connection->upload_turn);
    list_remove(&connection->write_link);
    list_remove(&connection->resume_link);
    list_remove(&connection->watch_link);
    if (!connection->is_offering)
        connection_drop_input(connection);
    /* Fan-out may be walking the subscriptions, so they stay until the loop calls back. */
    uv_close((uv_handle_t *)&connection->poll, on_poll_closed);
    close(connection->fd);
    connection->fd = -1;
}

void connection_cut(struct connection *connection, enum stat_id limit)
{
    connection->net->handlers->on_limit(connection, limit);
    connection_close(connection);
}

size_t connection_unacknowledged(const struct connection *connection)
{
    int size = 0;
    return ioctl(connection->fd, SIOCOUTQ, &size) < 0 ? 0 : (size_t)size;
}

/* What the kernel still holds is dropped if the peer writes to it after it is closed. */
uint64_t connection_transmitted(const struct connection *connection)
{
    int unsent = 0;
    if (connection->state == CONNECTION_CLOSED)
        return connection->transmitted_bytes;
    uint64_t written = connection->tls ? connection->flushed_bytes : connection->written_bytes;
    ioctl(connection->fd, SIOCOUTQNSD, &unsent);
    /* The end of the stream counts as a byte. */
    unsent -= unsent > 0 && connection->state == CONNECTION_LINGERING;
    return written - MIN((uint64_t)unsent, written);
}

void connection_check_abandoned(struct connection *connection)
{
    struct pollfd socket = {.fd = connection->fd, .events = POLLRDHUP};
    int unread = 0;
    if (connection->state == CONNECTION_CLOSED || poll(&socket, 1, 0) != 1)
        return;
    if (connection->state != CONNECTION_OPEN)
        connection->awaits_close = false; /* a balancer may have closed it, and not the client */
    else if (connection->input.size > 0 || (ioctl(socket.fd, FIONREAD, &unread) == 0 && unread > 0))
        connection_cut(connection, STAT_CUT_STALL);
}

static bool has_lingered_enough(const struct connection *connection)
{
    return connection->state == CONNECTION_LINGERING && !connection->awaits_close &&
           connection->net->loop->now_us - connection->read_us > LINGER_QUIET_US &&
           connection_unacknowledged(connection) == 0;
}

static void watch_open(struct connection *connection)
{
    struct net *net = connection->net;
    struct tls *tls = connection->tls;
    if (connection->awaits_proxy_header) {
        connection_check_proxy_deadline(connection);
    } else if (!tls || tls->started_us == 0) {
        if (!connection->is_congested)
            list_remove(&connection->watch_link);
    } else if (net->loop->now_us - tls->started_us > net->auth_timeout_us) {
        tls->failure = "its handshake took longer than auth-timeout";
        connection_cut(connection, STAT_CUT_TLS);
    }
}

void connection_on_watch(struct connection *connection)
{
    uint64_t now_us = connection->net->loop->now_us;
    if (connection->is_throttled) {
        connection->is_throttled = connection->is_choked = false;
        connection_update_events(connection);
    }
    if (connection->is_congested) {
        /* The kernel says that a socket is writable only once megabytes have left it, and a slow
         * reader must not look stuck until then. */
        connection->is_blocked = false;
        connection_write(connection);
    }
    if (connection->state == CONNECTION_OPEN) {
        watch_open(connection);
    } else if (now_us - connection->written_us > CLOSING_PATIENCE_US ||
               has_lingered_enough(connection)) {
        connection_close(connection);
    }
}

void connection_charge(struct connection *connection, size_t owner_memory, size_t name_memory)
{
    struct stats *stats = connection->net->stats;
    size_t buffers_before = connection->input_memory + connection->owner_memory;
    size_t names_before = connection->name_memory;
    bool is_open = connection->state != CONNECTION_CLOSED;
    connection->input_memory = is_open ? connection->input.size : 0;
    connection->owner_memory = is_open ? owner_memory : 0;
    connection->name_memory = is_open ? name_memory : 0;
    stats_add(stats, STAT_CLIENT_MEMORY,
              connection->input_memory + connection->owner_memory - buffers_before);
    stats_add(stats, STAT_NAME_MEMORY, connection->name_memory - names_before);
}

size_t connection_memory(const struct connection *connection)
{
    size_t sealed = connection->tls ? connection->tls->sealed.size : 0;
    return connection->outbox.size + sealed + connection->input_memory + connection->owner_memory +
           connection->name_memory;
}

static struct address address_of_end(const union socket_address *end)
{
    return end->any.sa_family ? address_from_socket(&end->any)
                              : (struct address){.host = "unknown"};
}

struct address connection_remote(const struct connection *connection)
{
    return address_of_end(&connection->remote);
}

struct address connection_local(const struct connection *connection)
{
    union socket_address local = {0};
    getsockname(connection->fd, &local.any, &(socklen_t){sizeof(local)});
    return address_of_end(&local);
}
