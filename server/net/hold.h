/* A short wait before something is done at the end of a turn, with as few timers as can be.
 *
 * A timer costs as much as a few writes. So the wait is ended by whatever next turns the loop, and
 * the timer is set somewhat later. Once that has made a wait long, it is exact for some to come. */
#pragma once

#include "common/loop.h"

struct hold {
    uint64_t until_us; /* the owner sets it, less than a second ahead */
    struct loop *loop;
    bool is_waiting;
    bool is_timer_set; /* perhaps still, for an earlier wait */
    unsigned exact_count;
    int timer;
    uv_poll_t poll;
};

void hold_init(struct hold *hold, struct loop *loop);

/* The memory is in use until the loop has ended. */
void hold_close(struct hold *hold);

/* Returns true if it is too early, and then sees to it that the loop turns again. */
bool hold_wait(struct hold *hold);

/* Whether the last hold_wait() returned true, and its timer has yet to fire. */
static inline bool hold_is_on(const struct hold *hold)
{
    return hold->is_waiting && hold->is_timer_set;
}
