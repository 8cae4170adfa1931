#include "common/mailbox.h"

#include <sys/eventfd.h>
#include <unistd.h>

static void on_bell(uv_poll_t *poll, int status UNUSED, int events UNUSED)
{
    struct mailbox *mailbox = CONTAINER_OF(poll, struct mailbox, poll);
    eventfd_t rings;
    eventfd_read(mailbox->bell, &rings);
    mailbox_run(mailbox);
}

void mailbox_init(struct mailbox *mailbox, uv_loop_t *loop)
{
    /* Not uv_async_t: a loop woken by that spins until the sender has finished sending, and on a
     * shared CPU gives up its whole time slice to let it. */
    mailbox->bell = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    CHECK(uv_poll_init(loop, &mailbox->poll, mailbox->bell) == 0);
    uv_poll_start(&mailbox->poll, UV_READABLE, on_bell);
    pthread_mutex_init(&mailbox->lock, NULL);
    list_init(&mailbox->tasks);
    list_init(&mailbox->taken);
}

void mailbox_close(struct mailbox *mailbox)
{
    mailbox_run(mailbox);
    uv_close((uv_handle_t *)&mailbox->poll, NULL);
}

void mailbox_fini(struct mailbox *mailbox)
{
    close(mailbox->bell);
    pthread_mutex_destroy(&mailbox->lock);
}

void mailbox_post(struct mailbox *mailbox, struct task *task, void (*run)(struct task *task))
{
    task->run = run;
    pthread_mutex_lock(&mailbox->lock);
    bool is_first = list_is_empty(&mailbox->tasks);
    list_append(&mailbox->tasks, &task->link);
    pthread_mutex_unlock(&mailbox->lock);
    if (is_first)
        eventfd_write(mailbox->bell, 1);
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
