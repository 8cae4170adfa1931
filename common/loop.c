#include "common/loop.h"

#include "common/clock.h"

void loop_init(struct loop *loop)
{
    CHECK(uv_loop_init(&loop->uv) == 0);
    mailbox_init(&loop->mailbox, &loop->uv);
    loop_read_clock(loop);
}

void loop_fini(struct loop *loop)
{
    CHECK(uv_loop_close(&loop->uv) == 0);
    mailbox_fini(&loop->mailbox);
}

uint64_t loop_read_clock(struct loop *loop)
{
    return loop->now_us = clock_now_us();
}

void loop_post(struct loop *from, struct loop *to, struct task *task,
               void (*run)(struct task *task))
{
    if (from == to)
        run(task);
    else
        mailbox_post(&to->mailbox, task, run);
}

static void on_wake(uv_timer_t *timer UNUSED)
{
}

void loop_wake_in(uv_timer_t *timer, uint64_t delay_ms)
{
    if (!uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_wake, delay_ms, 0);
}
