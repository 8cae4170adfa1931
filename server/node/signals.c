#include "server/node/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const int signals_handled[SIGNALS_HANDLED_COUNT] = {SIGTERM, SIGINT, SIGHUP};

void signals_init(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If it is ignored, the kernel discards the exit status of the child that checks the store. */
    signal(SIGCHLD, SIG_DFL);
    signals_set_blocked(true);
}

void signals_set_blocked(bool is_blocked)
{
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(signals_handled); i++)
        sigaddset(&signals, signals_handled[i]);
    pthread_sigmask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
}

void signals_log_shutdown(struct log *log, int number)
{
    log_info(log, "shutting down on SIG%s", sigabbrev_np(number));
}

static void *wait_for_stop(void *log)
{
    sigset_t signals;
    siginfo_t received;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    CHECK(TEMP_FAILURE_RETRY(sigwaitinfo(&signals, &received)) > 0);
    /* Only signals_end_exit_on_stop() sends one from inside the process. */
    if (received.si_pid == getpid())
        return NULL;
    signals_log_shutdown(log, received.si_signo);
    _exit(EXIT_SUCCESS);
}

pthread_t signals_begin_exit_on_stop(struct log *log)
{
    pthread_t waiter;
    CHECK(pthread_create(&waiter, NULL, wait_for_stop, log) == 0);
    return waiter;
}

void signals_end_exit_on_stop(pthread_t waiter)
{
    CHECK(pthread_kill(waiter, SIGINT) == 0);
    pthread_join(waiter, NULL);
}
