/* Hands tasks from any thread to one libuv loop, which runs them in the order they were posted. */
#pragma once

#include <pthread.h>
#include <uv.h>

#include "common/list.h"

/* Embed it in whatever the task is about. It may be posted again, or freed, once it runs. */
struct task {
    struct list link;
    void (*run)(struct task *task);
};

struct mailbox {
    int bell;
    uv_poll_t poll;
    pthread_mutex_t lock;
    struct list tasks;
    struct list taken; /* for the loop's thread alone */
};

void mailbox_init(struct mailbox *mailbox, uv_loop_t *loop);

/* Runs what is left. What is posted later is never run. */
void mailbox_close(struct mailbox *mailbox);

/* After the loop has ended, and every thread that posted has returned from that. */
void mailbox_fini(struct mailbox *mailbox);

void mailbox_post(struct mailbox *mailbox, struct task *task, void (*run)(struct task *task));

/* Runs what has been posted without waiting for the loop to do so. For the loop's thread; a task
 * may call it too. */
void mailbox_run(struct mailbox *mailbox);
