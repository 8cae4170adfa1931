#include "server/admin/health.h"

#define MAX_AGE_US (100 * MILLISECOND_US)
#define PATIENCE_S 2

/* From the last worker to the first, the order in which they stop, so that the task never comes
 * to one that has. */
static void pass_on(struct task *task)
{
    struct health *health = CONTAINER_OF(task, struct health, task);
    if (health->workers_left > 0)
        mailbox_post(&health->runners->each[--health->workers_left].loop->mailbox, task, pass_on);
    else
        single_flight_answer(&health->single_flight, blob_copy(SLICE("")));
}

static void start(struct single_flight *single_flight)
{
    struct health *health = CONTAINER_OF(single_flight, struct health, single_flight);
    health->workers_left = health->runners->count;
    pass_on(&health->task);
}

void health_init(struct health *health, const struct batch_runners *runners)
{
    *health = (struct health){
        .single_flight = {.start = start, .max_age_us = MAX_AGE_US, .patience_s = PATIENCE_S},
        .runners = runners};
    single_flight_init(&health->single_flight);
}
