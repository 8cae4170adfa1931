#include "server/net/listener.h"

#include <errno.h>
#include <unistd.h>

#define ACCEPTS_PER_TURN 256
#define RETRY_MS 100

int listener_open(struct listener *listener, uv_loop_t *loop, const struct bind_list *hosts,
                  uint16_t port)
{
    int count = bind_list_listen(hosts, port, listener->log, listener->sockets);
    if (count < 0)
        return count;
    listener->count = (size_t)count;
    for (size_t i = 0; i < listener->count; i++) {
        CHECK(uv_poll_init(loop, &listener->polls[i], listener->sockets[i].fd) == 0);
        listener->polls[i].data = listener;
    }
    uv_timer_init(loop, &listener->retry_timer);
    return 0;
}

static void on_retry(uv_timer_t *timer)
{
    listener_start(CONTAINER_OF(timer, struct listener, retry_timer));
}

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct listener *listener = poll->data;
    int listening_fd = listener->sockets[poll - listener->polls].fd;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(listening_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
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
    for (size_t i = 0; i < listener->count; i++)
        uv_poll_start(&listener->polls[i], UV_READABLE, on_readable);
}

void listener_close(struct listener *listener)
{
    if (listener->count == 0)
        return;
    for (size_t i = 0; i < listener->count; i++) {
        uv_close((uv_handle_t *)&listener->polls[i], NULL);
        close(listener->sockets[i].fd);
    }
    uv_close((uv_handle_t *)&listener->retry_timer, NULL);
    listener->count = 0;
}
