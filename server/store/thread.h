/* A thread for a part of the store that waits for the disk, so that no worker does. Each turn takes
 * all the tasks that have arrived, and then advances that part once. */
#pragma once

#include "common/loop.h"
#include "server/store/wiring.h"

struct disk_thread {
    struct wiring *wiring;
    enum store_thread part;
    struct loop loop;
    pthread_t thread;
    bool is_started;
    bool is_stopping;
    uv_timer_t timer;
    struct task stop;
};

/* Tasks may be posted to its loop's mailbox from now on. */
void disk_thread_init(struct disk_thread *thread, struct wiring *wiring, enum store_thread part);

void disk_thread_start(struct disk_thread *thread);

/* Runs what has been posted, and ends its part. It need not have been started. */
void disk_thread_stop(struct disk_thread *thread);

/* Once nothing more is posted. */
void disk_thread_fini(struct disk_thread *thread);
