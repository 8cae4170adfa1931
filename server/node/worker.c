#include "server/node/worker.h"

#include "common/crypto.h"
#include "common/memory.h"
#include "server/admin/admin.h"
#include "server/commands/client.h"
#include "server/commands/dispatch.h"
#include "server/commands/store/scripts.h"
#include "server/node/allocator.h"
#include "server/node/limits.h"
#include "server/node/node.h"

/* Messages come more slowly when each batch waits for the bus, so a write takes longer to fill. */
#define CLUSTER_HOLD_FACTOR 4

struct adoption {
    struct task task;
    struct worker *worker;
    int fd;
    struct tls *tls;
    uint64_t client_id;
};

/* What one thread has freed is of no use to the others until the allocator gives it back. Looking
 * is costly, so it is done each time that a fair amount of memory may have changed hands. */
static void limit_freed_memory(struct worker *worker)
{
    size_t limit = worker->node->budget.limit;
    const struct stats *stats = worker->clients.net.stats;
    uint64_t turnover = stats_get(stats, STAT_BYTES_IN) + stats_get(stats, STAT_BYTES_OUT) +
                        stats_get(stats, STAT_CLIENT_MEMORY);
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
    struct net *net = &worker->clients.net;
    loop_read_clock(&worker->loop);
    net_run_resumed(net);
    store_worker_advance(&worker->store);
    batcher_flush(&worker->batcher);
    resumables_advance(&worker->pubsub.resumables);
    net_write_pushes(net, !batcher_is_idle(&worker->batcher));
    if (worker == node_first_worker(node) && node->membership)
        membership_advance(node->membership);
    client_set_end_turn(&worker->clients);
    limit_freed_memory(worker);

    if (net_has_work(net) || session_has_work(&worker->store.session) ||
        resumables_have_work(&worker->pubsub.resumables))
        uv_idle_start(&worker->busy, on_busy);
    else
        uv_idle_stop(&worker->busy);
}

static void init_clients(struct worker *worker, struct stats *stats)
{
    struct node *node = worker->node;
    const struct settings *settings = node->settings;
    worker->clients = (struct client_set){
        .net = {.loop = &worker->loop,
                .eviction = &node->eviction,
                .stats = stats,
                .budget = &node->budget,
                .log = node->log,
                .hold_factor = settings->clustered ? CLUSTER_HOLD_FACTOR : 1},
        .handlers = &dispatch_handlers,
        .context = &worker->services,
        .log = node->log,
        .access = node->access,
    };
    client_set_init(&worker->clients);
    limits_apply_to_worker(worker);
}

static void init_resuming(struct worker *worker, struct batch_runner *runner)
{
    struct node *node = worker->node;
    const struct settings *settings = node->settings;
    struct resume_options options = {
        .window_us = settings->resume_window_us,
        .overlap_us = settings->resume_overlap_us,
        .member_timeout_us = settings->member_timeout_us,
        .max_size = settings->max_resume_size,
        .source = runner->next_stamp.source,
        .holder = node->runners.each[0].next_stamp.source,
        .publish_function = PUBSUB_PUBLISH,
        .key = &node->hash_key,
        .stats = worker->clients.net.stats,
        .budget = &node->budget,
        .log = node->log,
    };
    resumables_init(&worker->pubsub.resumables, &options, runner, &worker->pubsub.fanout,
                    &node->absentees);
}

static void on_published(void *store, uint64_t id)
{
    store_on_published(store, id);
}

void worker_init(struct worker *worker, struct node *node, size_t index)
{
    struct stats *stats = &node->stats.each[index];
    struct batch_runner *runner = &node->runners.each[index];
    worker->node = node;
    runner->loop = &worker->loop;
    crypto_random(&runner->next_stamp.source, sizeof(runner->next_stamp.source));
    runner->next_stamp.sequence = 1;

    init_clients(worker, stats);
    batcher_init(&worker->batcher, runner, stats,
                 node->settings->publish_ack == PUBLISH_ACK_CLUSTER);
    pubsub_init(&worker->pubsub, &worker->clients, &node->hash_key,
                (struct registry_summary){node->worker_count > 1 ? node->topic_counts : NULL,
                                          batch_runner_interest(runner)},
                &runner->functions);
    init_resuming(worker, runner);
    store_worker_init(&worker->store, &worker->clients, node->store, (uint32_t)index);
    worker->services = (struct services){&node->info,     &node->commands, &worker->batcher,
                                         &worker->pubsub, &worker->store,  index};
    publisher_init(&worker->publisher, &worker->services, on_published, node->store);
    client_add_functions(&runner->functions, &worker->clients);
    slowlog_add_functions(&runner->functions, index == 0 ? node->info.slowlog : NULL);
    scripts_add_functions(&runner->functions, node->interpreter);
    admin_add_worker(node->admin, index, &worker->pubsub);

    uv_idle_init(&worker->loop.uv, &worker->busy);
    uv_timer_init(&worker->loop.uv, &worker->drain_timer);
    uv_prepare_init(&worker->loop.uv, &worker->turn_end);
    uv_prepare_start(&worker->turn_end, on_turn_end);
}

static void *run_thread(void *worker)
{
    uv_run(&((struct worker *)worker)->loop.uv, UV_RUN_DEFAULT);
    return NULL;
}

void worker_start_thread(struct worker *worker)
{
    CHECK(pthread_create(&worker->thread, NULL, run_thread, worker) == 0);
}

void worker_post(struct worker *worker, struct task *task, void (*run)(struct task *task))
{
    loop_post(&node_first_worker(worker->node)->loop, &worker->loop, task, run);
}

static void on_adoption(struct task *task)
{
    struct adoption *adoption = CONTAINER_OF(task, struct adoption, task);
    client_open(&adoption->worker->clients, adoption->fd, adoption->tls, adoption->client_id);
    free(adoption);
}

void worker_adopt(struct worker *worker, int fd, SSL_CTX *tls_context, uint64_t client_id)
{
    struct adoption *adoption = NEW(struct adoption);
    *adoption = (struct adoption){.worker = worker, .fd = fd, .client_id = client_id};
    if (tls_context)
        adoption->tls = tls_new(tls_context, worker->clients.net.stats);
    worker_post(worker, &adoption->task, on_adoption);
}

static void on_stop(struct task *task)
{
    struct worker *worker = CONTAINER_OF(task, struct worker, control);
    mailbox_close(&worker->loop.mailbox);
    client_set_close(&worker->clients);
    resumables_close(&worker->pubsub.resumables);
    store_worker_close(&worker->store);
    uv_close((uv_handle_t *)&worker->turn_end, NULL);
    uv_close((uv_handle_t *)&worker->busy, NULL);
    uv_close((uv_handle_t *)&worker->drain_timer, NULL);
}

void worker_stop(struct worker *worker)
{
    worker_post(worker, &worker->control, on_stop);
    if (worker != node_first_worker(worker->node))
        pthread_join(worker->thread, NULL);
}

void worker_fini(struct worker *worker)
{
    loop_fini(&worker->loop);
    publisher_fini(&worker->publisher);
    batcher_fini(&worker->batcher);
    pubsub_fini(&worker->pubsub);
    client_set_fini(&worker->clients);
}
