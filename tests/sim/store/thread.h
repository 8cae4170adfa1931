/* A simulated thread: it runs its tasks in order, some time after they were posted. */
#pragma once

#include "common/mailbox.h"
#include "tests/sim/store/world.h"

struct thread {
    struct world *world;
    struct timer timer;
    struct list tasks;
    uint64_t busy_until_us;
    void (*take_turn)(struct thread *thread);
};

void thread_init(struct thread *thread, struct world *world,
                 void (*take_turn)(struct thread *thread));

void thread_post(struct thread *thread, struct task *task, void (*run)(struct task *task));
void thread_run_tasks(struct thread *thread);

/* Sees to it that it has a turn soon after that time, or before. */
void thread_wake_at(struct thread *thread, uint64_t due_us);

/* It has no turn for so much longer. */
void thread_stall(struct thread *thread, uint64_t duration_us);

void thread_resume(struct thread *thread);

/* It has no more turns, unless it is given a task or woken. */
void thread_cancel(struct thread *thread);
