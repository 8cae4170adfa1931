#include "server/shedder.h"

#include "server/node.h"

static void go_to(struct shedder *shedder, struct worker *next, void (*run)(struct task *task))
{
    struct worker *from = shedder->at;
    shedder->at = next;
    worker_post(from, next, &shedder->task, run);
}

/* If that was not enough, the end of this worker's turn starts another round. */
static void on_shed(struct task *task)
{
    struct shedder *shedder = CONTAINER_OF(task, struct shedder, task);
    net_shed(&shedder->at->net, shedder->largest);
    atomic_store(&shedder->is_busy, false);
}

static void on_survey(struct task *task)
{
    struct shedder *shedder = CONTAINER_OF(task, struct shedder, task);
    struct worker *worker = shedder->at;
    size_t largest = net_write_all_and_measure(&worker->net);
    if (largest >= shedder->largest) {
        shedder->largest = largest;
        shedder->holder = worker;
    }
    if (worker + 1 < worker->node->workers + worker->node->worker_count)
        go_to(shedder, worker + 1, on_survey);
    else
        go_to(shedder, shedder->holder, on_shed);
}

void shedder_start(struct shedder *shedder, struct worker *from)
{
    if (atomic_exchange(&shedder->is_busy, true))
        return;
    shedder->at = from;
    shedder->largest = 0;
    go_to(shedder, node_first_worker(from->node), on_survey);
}
