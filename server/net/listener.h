/* A TCP port, on one or more addresses, that hands over its connections as plain descriptors, so
 * that any thread can take them. */
#pragma once

#include <uv.h>

#include "server/net/bind_list.h"

struct listener {
    /* Set by the caller before listener_open(). `fd` is non-blocking and is the callee's. */
    void (*on_connection)(struct listener *listener, int fd);
    void *context;
    struct log *log;

    size_t count; /* 0 unless it is open */
    struct bound_socket sockets[BIND_MAX_ADDRESSES];
    uv_poll_t polls[BIND_MAX_ADDRESSES];
    uv_timer_t retry_timer;
};

/* Clients can connect from now on, and wait in the kernel until listener_start(). Logs the cause
 * of a failure. */
int listener_open(struct listener *listener, uv_loop_t *loop, const struct bind_list *hosts,
                  uint16_t port);

void listener_start(struct listener *listener);

/* Does nothing unless it is open. The memory is in use until the loop has ended. */
void listener_close(struct listener *listener);
