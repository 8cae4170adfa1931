#include "server/net/listener.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 256
#define RETRY_MS 100

/* Load balancers drop a connection that has been idle for as little as four minutes. */
#define KEEPALIVE_IDLE_S 60
#define KEEPALIVE_INTERVAL_S 20
#define KEEPALIVE_PROBES 3

static int set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof(value));
}

/* Accepted sockets inherit these options. */
static int set_up(int fd, const struct sockaddr_storage *address)
{
    if (set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1) < 0 ||
        set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S) < 0 ||
        set_option(fd, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES) < 0 ||
        bind(fd, (const struct sockaddr *)address, sizeof(*address)) < 0 ||
        listen(fd, INT32_MAX) < 0)
        return -errno;
    return 0;
}

static int listen_on(const struct address *address, struct log *log)
{
    struct sockaddr_storage socket_address;
    CHECK(address_to_socket(address, &socket_address) == 0);
    int fd = socket(socket_address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int result = fd < 0 ? -errno : set_up(fd, &socket_address);
    if (result == 0)
        return fd;
    log_error(log, "cannot listen on %s: %s", address_format(address).text, uv_strerror(result));
    if (fd >= 0)
        close(fd);
    return result;
}

int listener_open(struct listener *listener, uv_loop_t *loop, const struct address *address)
{
    listener->fd = listen_on(address, listener->log);
    if (listener->fd < 0)
        return listener->fd;
    CHECK(uv_poll_init(loop, &listener->poll, listener->fd) == 0);
    uv_timer_init(loop, &listener->retry_timer);
    listener->is_open = true;
    return 0;
}

static void on_retry(uv_timer_t *timer)
{
    listener_start(CONTAINER_OF(timer, struct listener, retry_timer));
}

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct listener *listener = CONTAINER_OF(poll, struct listener, poll);
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            listener->on_connection(listener, fd);
            continue;
        }
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            /* The connection stays in the backlog, and would wake us again at once. */
            log_warning(listener->log, "cannot accept clients for now: %s", uv_strerror(-errno));
            uv_poll_stop(poll);
            uv_timer_start(&listener->retry_timer, on_retry, RETRY_MS, 0);
        }
        return;
    }
}

void listener_start(struct listener *listener)
{
    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

void listener_close(struct listener *listener)
{
    if (!listener->is_open)
        return;
    listener->is_open = false;
    uv_close((uv_handle_t *)&listener->poll, NULL);
    uv_close((uv_handle_t *)&listener->retry_timer, NULL);
    close(listener->fd);
}
