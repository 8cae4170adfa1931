#include "tests/sim/store/thread.h"

static void on_timer(struct timer *timer)
{
    struct thread *thread = CONTAINER_OF(timer, struct thread, timer);
    if (thread->world->now_us < thread->busy_until_us)
        timer_set(thread->world, timer, thread->busy_until_us);
    else
        thread->take_turn(thread);
}

void thread_init(struct thread *thread, struct world *world,
                 void (*take_turn)(struct thread *thread))
{
    *thread = (struct thread){.world = world, .take_turn = take_turn};
    timer_init(&thread->timer, on_timer);
    list_init(&thread->tasks);
}

void thread_wake_at(struct thread *thread, uint64_t due_us)
{
    struct world *world = thread->world;
    due_us = MAX(due_us, MAX(world->now_us, thread->busy_until_us)) + 1 +
             world_random(world, world->climate.turn_us);
    if (!list_is_linked(&thread->timer.link) || due_us < thread->timer.due_us)
        timer_set(world, &thread->timer, due_us);
}

void thread_post(struct thread *thread, struct task *task, void (*run)(struct task *task))
{
    if (list_is_empty(&thread->tasks))
        thread_wake_at(thread, 0);
    task->run = run;
    list_append(&thread->tasks, &task->link);
}

void thread_run_tasks(struct thread *thread)
{
    for (struct list *link; (link = list_pop(&thread->tasks));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
    }
}

void thread_stall(struct thread *thread, uint64_t duration_us)
{
    thread->busy_until_us = MAX(thread->busy_until_us, thread->world->now_us) + duration_us;
}

void thread_resume(struct thread *thread)
{
    thread->busy_until_us = 0;
    thread_wake_at(thread, 0);
}

void thread_cancel(struct thread *thread)
{
    list_remove(&thread->timer.link);
}
