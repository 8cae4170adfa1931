/* A listening TCP socket that hands over its connections as plain descriptors, so that any thread
 * can take them. */
#pragma once

#include <uv.h>

#include "common/address.h"
#include "common/log.h"

struct listener {
    /* Set by the caller before listener_open(). `fd` is non-blocking and is the callee's. */
    void (*on_connection)(struct listener *listener, int fd);
    void *context;
    struct log *log;

    bool is_open;
    int fd;
    uv_poll_t poll;
    uv_timer_t retry_timer;
};

/* Clients can connect from now on, and wait in the kernel until listener_start(). Logs the cause
 * of a failure. */
int listener_open(struct listener *listener, uv_loop_t *loop, const struct address *address);

void listener_start(struct listener *listener);

/* Does nothing unless it is open. The memory is in use until the loop has ended. */
void listener_close(struct listener *listener);
