/* The process's signals: those that it handles, and those that it must not leave as inherited. */
#pragma once

#include <pthread.h>

#include "common/log.h"

#define SIGNALS_HANDLED_COUNT 3

extern const int signals_handled[SIGNALS_HANDLED_COUNT];

/* Call it before any thread starts. It leaves the handled signals blocked. */
void signals_init(void);

/* Blocks or unblocks the handled signals for this thread, and for those that it then starts. */
void signals_set_blocked(bool is_blocked);

void signals_log_shutdown(struct log *log, int number);

/* Between these two, SIGTERM or SIGINT ends the process at once, with success. They are for long
 * work that no loop can interrupt and that a crash cannot harm. Every thread must have the handled
 * signals blocked. */
pthread_t signals_begin_exit_on_stop(struct log *log);
void signals_end_exit_on_stop(pthread_t waiter);
