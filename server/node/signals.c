#include "server/node/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

static sigset_t handled_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    return signals;
}

void signals_init(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* If it is ignored, the kernel discards the exit status of the child that checks the store. */
    signal(SIGCHLD, SIG_DFL);
    sigset_t signals = handled_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static void on_readable(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct signal_watcher *watcher = poll->data;
    struct signalfd_siginfo received;
    while (read(watcher->fd, &received, sizeof(received)) == sizeof(received))
        watcher->on_signal(watcher->context, (int)received.ssi_signo);
}

void signal_watcher_start(struct signal_watcher *watcher, uv_loop_t *loop)
{
    sigset_t signals = handled_signals();
    watcher->fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    CHECK(watcher->fd >= 0);
    CHECK(uv_poll_init(loop, &watcher->poll, watcher->fd) == 0);
    watcher->poll.data = watcher;
    uv_poll_start(&watcher->poll, UV_READABLE, on_readable);
    uv_unref((uv_handle_t *)&watcher->poll);
}

void signal_watcher_close(struct signal_watcher *watcher)
{
    uv_close((uv_handle_t *)&watcher->poll, NULL);
    close(watcher->fd);
}

void signals_log_shutdown(struct log *log, int number)
{
    log_info(log, "shutting down on SIG%s", sigabbrev_np(number));
}

static void *wait_for_stop(void *log)
{
    sigset_t signals = handled_signals();
    sigdelset(&signals, SIGHUP);
    siginfo_t received;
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
