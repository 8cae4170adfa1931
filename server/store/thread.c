#include "server/store/thread.h"

/* A timer's time is rounded down, and as old as its loop's last turn. */
static void sleep_until(struct disk_thread *thread, uint64_t deadline_us)
{
    uint64_t now_us = loop_read_clock(&thread->loop);
    if (deadline_us <= now_us) {
        mailbox_run(&thread->loop.mailbox);
        return;
    }
    uv_update_time(&thread->loop.uv);
    uv_timer_stop(&thread->timer);
    loop_wake_in(&thread->timer, MIN(deadline_us - now_us, SECOND_US) / MILLISECOND_US + 1);
    uv_run(&thread->loop.uv, UV_RUN_ONCE);
}

static void *run_thread(void *context)
{
    struct disk_thread *thread = context;
    while (!thread->is_stopping)
        sleep_until(thread, wiring_advance(thread->wiring, thread->part));
    wiring_end(thread->wiring, thread->part, true);
    return NULL;
}

void disk_thread_init(struct disk_thread *thread, struct wiring *wiring, enum store_thread part)
{
    *thread = (struct disk_thread){.wiring = wiring, .part = part};
    loop_init(&thread->loop);
    uv_timer_init(&thread->loop.uv, &thread->timer);
}

void disk_thread_start(struct disk_thread *thread)
{
    thread->is_started = true;
    CHECK(pthread_create(&thread->thread, NULL, run_thread, thread) == 0);
}

static void on_stop(struct task *task)
{
    CONTAINER_OF(task, struct disk_thread, stop)->is_stopping = true;
}

void disk_thread_stop(struct disk_thread *thread)
{
    if (!thread->is_started) {
        wiring_end(thread->wiring, thread->part, false);
        return;
    }
    mailbox_post(&thread->loop.mailbox, &thread->stop, on_stop);
    pthread_join(thread->thread, NULL);
}

void disk_thread_fini(struct disk_thread *thread)
{
    mailbox_close(&thread->loop.mailbox);
    uv_close((uv_handle_t *)&thread->timer, NULL);
    uv_run(&thread->loop.uv, UV_RUN_DEFAULT);
    loop_fini(&thread->loop);
}
