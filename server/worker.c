#include "server/worker.h"

#include "common/clock.h"
#include "common/memory.h"
#include "server/allocator.h"
#include "server/client.h"
#include "server/membership.h"
#include "server/node.h"

#define MAX_KEPT_SCRATCH_SIZE MIB
/* Messages come more slowly when each call waits for the bus or for other workers, so a write takes
 * longer to fill. */
#define SHARED_CALL_HOLD_FACTOR 4
#define MEMORY_RETRY_MS 2
#define DRAIN_STEP_MS 10
/* After the drain, for the last replies to come and the last bytes to be read. */
#define DRAIN_GRACE_US (2 * SECOND_US)

struct adoption {
    struct task task;
    struct worker *worker;
    int fd;
    struct tls *tls;
    uint64_t client_id;
};

uint64_t worker_read_clock(struct worker *worker)
{
    return worker->net.now_us = clock_now_us();
}

void worker_post(struct worker *from, struct worker *to, struct task *task,
                 void (*run)(struct task *task))
{
    if (from == to)
        run(task);
    else
        mailbox_post(&to->mailbox, task, run);
}

static void on_wake(uv_timer_t *timer UNUSED)
{
}

void worker_wake_in(uv_timer_t *timer, uint64_t delay_ms)
{
    if (!uv_is_active((uv_handle_t *)timer))
        uv_timer_start(timer, on_wake, delay_ms, 0);
}

static void free_scratch(struct worker *worker)
{
    request_fini(&worker->request);
    buffer_fini(&worker->reply);
    buffer_fini(&worker->muted_reply);
    buffer_fini(&worker->orders.items);
    buffer_fini(&worker->orders.encoded);
    fanout_fini(&worker->fanout);
}

static size_t scratch_size(const struct worker *worker)
{
    return worker->request.capacity * sizeof(struct slice) + worker->reply.capacity +
           worker->muted_reply.capacity + worker->fanout.encoded[RESP2].capacity +
           worker->fanout.encoded[RESP3].capacity + worker->orders.items.capacity;
}

static void on_memory_full(struct net *net)
{
    struct worker *worker = CONTAINER_OF(net, struct worker, net);
    shedder_start(&worker->node->shedder, worker);
}

/* Nothing tells us when the other threads release memory. */
static void resume_memory_waiters(struct worker *worker)
{
    if (list_is_empty(&worker->memory_waiters))
        return;
    if (budget_is_admitting(&worker->node->budget))
        client_resume_parked(&worker->memory_waiters);
    else
        worker_wake_in(&worker->memory_timer, MEMORY_RETRY_MS);
}

/* What one thread has freed is of no use to the others until the allocator gives it back. Looking
 * is costly, so it is done each time that a fair amount of memory may have changed hands. */
static void limit_freed_memory(struct worker *worker)
{
    size_t limit = worker->node->budget.limit;
    uint64_t turnover = stats_get(worker->stats, STAT_BYTES_IN) +
                        stats_get(worker->stats, STAT_BYTES_OUT) +
                        stats_get(worker->stats, STAT_CLIENT_MEMORY);
    if ((uint64_t)llabs((int64_t)(turnover - worker->checked_turnover)) < MAX(limit / 128, MIB))
        return;
    worker->checked_turnover = turnover;
    allocator_purge_above(limit / 8);
}

/* Its being active is what keeps the loop from sleeping. */
static void on_busy(uv_idle_t *busy UNUSED)
{
}

/* Everything that the turn's events have gathered goes out here, just before the loop sleeps. */
static void on_turn_end(uv_prepare_t *turn_end)
{
    struct worker *worker = CONTAINER_OF(turn_end, struct worker, turn_end);
    struct node *node = worker->node;
    worker_read_clock(worker);
    net_run_resumed(&worker->net);
    orders_advance(&worker->orders);
    batcher_flush(&worker->batcher);
    net_write_pushes(&worker->net, !batcher_is_idle(&worker->batcher));
    if (worker == node_first_worker(node) && node->membership) {
        membership_advance(node->membership);
        batcher_flush(&worker->batcher);
    }
    net_write_replies(&worker->net);

    resume_memory_waiters(worker);
    if (budget_is_exceeded(&node->budget))
        on_memory_full(&worker->net);
    if (scratch_size(worker) > MAX_KEPT_SCRATCH_SIZE)
        free_scratch(worker);
    limit_freed_memory(worker);
    if (net_has_work(&worker->net) || desk_has_work(&worker->orders.desk))
        uv_idle_start(&worker->busy, on_busy);
    else
        uv_idle_stop(&worker->busy);
}

void worker_init(struct worker *worker, struct node *node, struct stats *stats)
{
    worker->node = node;
    worker->stats = stats;
    CHECK(uv_loop_init(&worker->loop) == 0);
    worker->net = (struct net){
        .loop = &worker->loop,
        .handlers = &client_handlers,
        .on_memory_full = on_memory_full,
        .stats = stats,
        .budget = &node->budget,
        .max_outbox_size = node->settings->max_outbox_size,
        .handshake_timeout_us = node->settings->auth_timeout_us,
        .hold_factor =
            node->settings->clustered || node->worker_count > 1 ? SHARED_CALL_HOLD_FACTOR : 1,
    };
    net_init(&worker->net);
    registry_init(&worker->registry, &node->hash_key, stats,
                  node->worker_count > 1 ? node->topic_counts : NULL);
    worker->fanout.registry = &worker->registry;
    batcher_init(&worker->batcher, worker);
    gate_init(&worker->gate, &worker->loop);
    orders_init(&worker->orders, worker, (uint32_t)(worker - node->workers));

    mailbox_init(&worker->mailbox, &worker->loop);
    uv_idle_init(&worker->loop, &worker->busy);
    list_init(&worker->memory_waiters);
    uv_timer_init(&worker->loop, &worker->memory_timer);
    uv_timer_init(&worker->loop, &worker->drain_timer);
    uv_prepare_init(&worker->loop, &worker->turn_end);
    uv_prepare_start(&worker->turn_end, on_turn_end);
}

static void *run_thread(void *worker)
{
    uv_run(&((struct worker *)worker)->loop, UV_RUN_DEFAULT);
    return NULL;
}

void worker_start_thread(struct worker *worker)
{
    CHECK(pthread_create(&worker->thread, NULL, run_thread, worker) == 0);
}

static void post_from_first(struct worker *worker, struct task *task, void (*run)(struct task *))
{
    worker_post(node_first_worker(worker->node), worker, task, run);
}

static void on_adoption(struct task *task)
{
    struct adoption *adoption = CONTAINER_OF(task, struct adoption, task);
    client_open(adoption->worker, adoption->fd, adoption->tls, adoption->client_id);
    free(adoption);
}

void worker_adopt(struct worker *worker, int fd, SSL_CTX *tls_server, uint64_t client_id)
{
    struct adoption *adoption = NEW(struct adoption);
    *adoption = (struct adoption){.worker = worker, .fd = fd, .client_id = client_id};
    if (tls_server)
        adoption->tls = tls_new(tls_server, worker->stats);
    post_from_first(worker, &adoption->task, on_adoption);
}

static size_t count_live_clients(struct worker *worker)
{
    size_t count = 0;
    LIST_FOR_EACH (link, &worker->net.connections)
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
    uint64_t elapsed_us = worker_read_clock(worker) - worker->drain_started_us;
    uint64_t left_us = settings->drain_time_us - MIN(elapsed_us, settings->drain_time_us);
    size_t may_stay = left_us > 0 ? worker->drain_total * left_us / settings->drain_time_us : 0;
    bool is_overdue =
        elapsed_us > settings->drain_time_us + settings->member_timeout_us + DRAIN_GRACE_US;

    LIST_FOR_EACH (link, &worker->net.connections) {
        struct client *client = client_of(link);
        if (is_overdue)
            connection_close(&client->connection);
        else if (client_is_live(client) && may_stay == 0)
            client_finish(client);
        else if (client_is_live(client))
            may_stay--;
    }
    if (is_overdue)
        orders_abort(&worker->orders);
    if (list_is_empty(&worker->net.connections) && batcher_is_idle(&worker->batcher) &&
        desk_is_idle(&worker->orders.desk)) {
        uv_timer_stop(timer);
        worker_post(worker, node_first_worker(worker->node), &worker->control, on_drained);
    }
}

static void on_drain(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct worker, control);
    worker->drain_started_us = worker_read_clock(worker);
    worker->drain_total = count_live_clients(worker);
    uv_timer_start(&worker->drain_timer, on_drain_step, 0, DRAIN_STEP_MS);
}

void worker_drain(struct worker *worker)
{
    post_from_first(worker, &worker->control, on_drain);
}

static void on_stop(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct worker, control);
    mailbox_close(&worker->mailbox);
    net_close(&worker->net);
    gate_close(&worker->gate);
    orders_close(&worker->orders);
    uv_close((uv_handle_t *)&worker->turn_end, NULL);
    uv_close((uv_handle_t *)&worker->busy, NULL);
    uv_close((uv_handle_t *)&worker->memory_timer, NULL);
    uv_close((uv_handle_t *)&worker->drain_timer, NULL);
}

void worker_stop(struct worker *worker)
{
    post_from_first(worker, &worker->control, on_stop);
    if (worker != node_first_worker(worker->node))
        pthread_join(worker->thread, NULL);
}

void worker_fini(struct worker *worker)
{
    CHECK(uv_loop_close(&worker->loop) == 0);
    mailbox_fini(&worker->mailbox);
    batcher_fini(&worker->batcher);
    registry_fini(&worker->registry);
    free_scratch(worker);
}
