#include "common/mailbox.h"

static void on_wake(uv_async_t *wake)
{
    mailbox_run(CONTAINER_OF(wake, struct mailbox, wake));
}

void mailbox_init(struct mailbox *mailbox, uv_loop_t *loop)
{
    CHECK(uv_async_init(loop, &mailbox->wake, on_wake) == 0);
    pthread_mutex_init(&mailbox->lock, NULL);
    list_init(&mailbox->tasks);
    list_init(&mailbox->taken);
}

void mailbox_close(struct mailbox *mailbox)
{
    mailbox_run(mailbox);
    uv_close((uv_handle_t *)&mailbox->wake, NULL);
}

void mailbox_post(struct mailbox *mailbox, struct task *task, void (*run)(struct task *task))
{
    task->run = run;
    pthread_mutex_lock(&mailbox->lock);
    list_append(&mailbox->tasks, &task->link);
    pthread_mutex_unlock(&mailbox->lock);
    uv_async_send(&mailbox->wake);
}

void mailbox_run(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    list_splice(&mailbox->taken, &mailbox->tasks);
    pthread_mutex_unlock(&mailbox->lock);

    for (struct list *link; (link = list_pop(&mailbox->taken));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
    }
}
