/* The process's signals: those that it handles, and those that it must not leave as inherited. */
#pragma once

#include <pthread.h>
#include <uv.h>

#include "common/log.h"

/* Reports SIGTERM, SIGINT and SIGHUP on a loop, which it does not keep running. */
struct signal_watcher {
    void (*on_signal)(void *context, int number);
    void *context;
    int fd;
    uv_poll_t poll;
};

/* Call it before any thread starts. It blocks the watched signals in every thread for good, so that
 * one that comes while the process exits cannot kill it. */
void signals_init(void);

/* The owner sets on_signal and context first. */
void signal_watcher_start(struct signal_watcher *watcher, uv_loop_t *loop);
void signal_watcher_close(struct signal_watcher *watcher);

void signals_log_shutdown(struct log *log, int number);

/* Between these two, SIGTERM or SIGINT ends the process at once, with success. They are for long
 * work that no loop can interrupt and that a crash cannot harm. */
pthread_t signals_begin_exit_on_stop(struct log *log);
void signals_end_exit_on_stop(pthread_t waiter);
