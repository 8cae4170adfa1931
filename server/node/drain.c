#include "server/node/drain.h"

#include "common/clock.h"
#include "server/node/node.h"

#define DRAIN_STEP_MS 10
/* A step that has fallen behind must not hold up the clients that are still there. */
#define LONGEST_STEP_US (10 * MILLISECOND_US)
/* After the drain, for the last replies to come and the last bytes to be read. */
#define DRAIN_GRACE_US (2 * SECOND_US)

static size_t count_live_clients(struct worker *worker)
{
    size_t count = 0;
    LIST_FOR_EACH (link, &worker->clients.net.connections)
        count += client_is_live(client_of(link));
    return count;
}

static void on_drained(struct task *task)
{
    node_on_drained(CONTAINER_OF(task, struct worker, control)->node);
}

static void on_drain_step(uv_timer_t *timer)
{
    struct worker *worker = CONTAINER_OF(timer, struct worker, drain_timer);
    const struct settings *settings = worker->node->settings;
    uint64_t elapsed_us = loop_read_clock(&worker->loop) - worker->drain_started_us;
    uint64_t left_us = settings->drain_time_us - MIN(elapsed_us, settings->drain_time_us);
    size_t may_stay = left_us > 0 ? worker->drain_total * left_us / settings->drain_time_us : 0;
    bool is_overdue =
        elapsed_us > settings->drain_time_us + settings->member_timeout_us + DRAIN_GRACE_US;
    uint64_t step_ends_us = worker->loop.now_us + LONGEST_STEP_US;

    LIST_FOR_EACH (link, &worker->clients.net.connections) {
        struct client *client = client_of(link);
        if (is_overdue)
            connection_close(&client->connection);
        else if (client_is_live(client) && may_stay > 0)
            may_stay--;
        else if (client_is_live(client) && clock_now_us() < step_ends_us &&
                 (!client->resumable || resumable_hand_over(client)))
            client_finish(client);
    }
    if (is_overdue)
        session_abort(&worker->store.session);
    /* The first worker publishes for the scripts of all the others. */
    const struct node *node = worker->node;
    bool is_done = list_is_empty(&worker->clients.net.connections) &&
                   session_is_idle(&worker->store.session) &&
                   (worker != node->workers || node->drained_workers == node->worker_count - 1);
    worker->publisher.is_closed |= is_done;
    if (is_done && worker->batcher.runner->own_batches == 0 &&
        resumables_are_idle(&worker->pubsub.resumables)) {
        uv_timer_stop(timer);
        loop_post(&worker->loop, &node_first_worker(worker->node)->loop, &worker->control,
                  on_drained);
    }
}

static void on_drain(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct worker, control);
    worker->drain_started_us = loop_read_clock(&worker->loop);
    worker->drain_total = count_live_clients(worker);
    resumables_begin_drain(&worker->pubsub.resumables);
    uv_timer_start(&worker->drain_timer, on_drain_step, 0, DRAIN_STEP_MS);
}

void drain_start(struct worker *worker)
{
    worker_post(worker, &worker->control, on_drain);
}
