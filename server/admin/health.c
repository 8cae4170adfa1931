#include "server/admin/health.h"

#include "server/node.h"

#define MAX_AGE_US (100 * MILLISECOND_US)

/* From the last worker to the first, the order in which they stop, so that the task never comes
 * to one that has. */
static void pass_on(struct task *task)
{
    struct health *health = CONTAINER_OF(task, struct health, task);
    if (health->workers_left > 0)
        mailbox_post(&health->node->workers[--health->workers_left].mailbox, task, pass_on);
    else
        inquiry_answer(&health->inquiry, blob_copy(SLICE("")));
}

static void start(struct inquiry *inquiry)
{
    struct health *health = CONTAINER_OF(inquiry, struct health, inquiry);
    health->workers_left = health->node->worker_count;
    pass_on(&health->task);
}

void health_init(struct health *health, struct node *node)
{
    *health = (struct health){.inquiry = {.start = start, .max_age_us = MAX_AGE_US}, .node = node};
    inquiry_init(&health->inquiry);
}
