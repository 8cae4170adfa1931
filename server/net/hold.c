#include "server/net/hold.h"

#include <sys/timerfd.h>
#include <unistd.h>

#define SLACK_US 600
#define EXACT_COUNT 32

static void on_timer(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct hold *hold = CONTAINER_OF(poll, struct hold, poll);
    uint64_t expirations;
    if (read(hold->timer, &expirations, sizeof(expirations)) <= 0)
        return;
    hold->is_timer_set = false;
    if (hold->is_waiting && loop_read_clock(hold->loop) >= hold->until_us + SLACK_US)
        hold->exact_count = EXACT_COUNT;
}

void hold_init(struct hold *hold, struct loop *loop)
{
    /* libuv's timers count whole milliseconds, which is longer than most holds. */
    *hold = (struct hold){.loop = loop,
                          .timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)};
    CHECK(uv_poll_init(&loop->uv, &hold->poll, hold->timer) == 0);
    uv_poll_start(&hold->poll, UV_READABLE, on_timer);
}

void hold_close(struct hold *hold)
{
    uv_close((uv_handle_t *)&hold->poll, NULL);
    close(hold->timer);
}

bool hold_wait(struct hold *hold)
{
    hold->is_waiting = hold->loop->now_us < hold->until_us;
    if (hold->is_waiting && !hold->is_timer_set) {
        uint64_t slack_us = hold->exact_count > 0 ? 0 : SLACK_US;
        long left_ns = (long)(hold->until_us + slack_us - hold->loop->now_us) * 1000;
        timerfd_settime(hold->timer, 0, &(struct itimerspec){.it_value.tv_nsec = left_ns}, NULL);
        hold->exact_count -= hold->exact_count > 0;
        hold->is_timer_set = true;
    }
    return hold->is_waiting;
}
