/* One thread's event loop, its mailbox, and the time as it last read it. */
#pragma once

#include "common/mailbox.h"

struct loop {
    uint64_t now_us; /* read at least once a turn */
    struct mailbox mailbox;
    uv_loop_t uv;
};

void loop_init(struct loop *loop);

/* After its mailbox and all other handles were closed, and it has ended. */
void loop_fini(struct loop *loop);

/* Reads the time into `now_us`, and returns it. */
uint64_t loop_read_clock(struct loop *loop);

/* Runs `task` on `to`'s thread; at once if that is `from`'s, the caller's. */
void loop_post(struct loop *from, struct loop *to, struct task *task,
               void (*run)(struct task *task));

/* Has the timer's loop turn once more within so long, unless the timer is set already. */
void loop_wake_in(uv_timer_t *timer, uint64_t delay_ms);
