#include "server/node/node.h"

#include <signal.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/crypto.h"
#include "common/memory.h"
#include "server/admin/admin.h"
#include "server/commands/dispatch.h"
#include "server/node/drain.h"
#include "server/node/limits.h"
#include "server/node/reload.h"
#include "server/script/interpreter.h"
#include "server/stats/resources.h"

/* A busy batch wakes every worker, so more than this seldom pays. */
#define MOST_AUTO_WORKERS 8
#define EXIT_PATIENCE_MS 1000

static size_t choose_worker_count(const struct settings *settings)
{
    if (settings->threads > 0)
        return settings->threads;
    /* One CPU is left to the store and the kernel. */
    size_t cpus = resources_cpu_count();
    return cpus <= 2 ? 1 : MIN(cpus - 1, MOST_AUTO_WORKERS);
}

static void on_joined(void *context)
{
    struct node *node = context;
    if (node->is_draining)
        return;
    store_on_joined(node->store);
    admin_set_ready(node->admin, true);
    acceptor_start(&node->acceptor);
}

static void on_signal(void *context, int number)
{
    struct node *node = context;
    if (node->is_draining)
        return;
    if (number == SIGHUP) {
        reload_node(node);
        return;
    }
    node->is_draining = true;
    admin_set_ready(node->admin, false);
    signals_log_shutdown(node->log, number);
    acceptor_close(&node->acceptor);
    store_leave(node->store);
    for (size_t i = 0; i < node->worker_count; i++)
        drain_start(&node->workers[i]);
}

/* Only a name lookup can keep the loop running this long, and that cannot be interrupted. */
static void on_exit_overdue(uv_timer_t *timer UNUSED)
{
    _exit(EXIT_SUCCESS);
}

static void on_left(void *context)
{
    struct node *node = context;
    admin_stop(node->admin);
    store_close(node->store);
    acceptor_close(&node->acceptor);
    if (node->membership)
        membership_close(node->membership);
    /* The first worker last, since the others may still be returning its batches. */
    for (size_t i = node->worker_count; i > 0; i--)
        worker_stop(&node->workers[i - 1]);
    uv_timer_start(&node->exit_timer, on_exit_overdue, EXIT_PATIENCE_MS, 0);
}

static void on_handed_over(void *context)
{
    struct node *node = context;
    store_close(node->store);
    if (node->membership)
        membership_leave(node->membership);
    else
        on_left(node);
}

void node_on_drained(struct node *node)
{
    if (++node->drained_workers == node->worker_count)
        store_await_handover(node->store, on_handed_over, node);
}

static void publish_for_store(void *node, struct slice publication)
{
    publisher_send(&node_first_worker(node)->publisher, publication);
}

static void init_info(struct node *node)
{
    struct node_info *info = &node->info;
    *info = (struct node_info){.settings = node->settings,
                               .settings_lock = &node->settings_lock,
                               .stats = &node->stats,
                               .budget = &node->budget,
                               .absentees = &node->absentees,
                               .command_stats = &node->command_stats,
                               .slowlog = slowlog_new(),
                               .started_us = clock_now_us()};
    unsigned char random[sizeof(info->run_id) / 2];
    crypto_random(random, sizeof(random));
    for (size_t i = 0; i < sizeof(random); i++)
        snprintf(info->run_id + 2 * i, 3, "%02x", random[i]);
}

static void init_shared(struct node *node)
{
    size_t count = node->worker_count;
    init_info(node);
    hash_key_init(&node->hash_key);
    node->stats = (struct stats_set){memory_new_zeroed(count, sizeof(struct stats)), count};
    node->budget.stats = &node->stats;
    eviction_init(&node->eviction);
    node->access = access_new(&node->settings->users);
    batch_runners_init(&node->runners, count, &node->hash_key, &node->budget);
    for (size_t kind = 0; kind < TOPIC_KINDS; kind++)
        topic_counts_init(&node->topic_counts[kind]);
    absentees_init(&node->absentees);
    command_table_init(&node->commands);
    command_stats_init(&node->command_stats, &node->commands, count);
    node->interpreter = interpreter_new((struct script_limits){0}, node->log);
    limits_apply_to_node(node);
}

static void node_init(struct node *node)
{
    node->worker_count = choose_worker_count(node->settings);
    init_shared(node);
    acceptor_init(&node->acceptor, node);
    node->workers = memory_new_zeroed(node->worker_count, sizeof(*node->workers));
    for (size_t i = 0; i < node->worker_count; i++)
        loop_init(&node->workers[i].loop);
    node->store = store_new(&(struct store_options){
        .settings = node->settings,
        .loop = &node_first_worker(node)->loop,
        .worker_count = node->worker_count,
        .server = {.key = &node->hash_key,
                   .budget = &node->budget,
                   .log = node->log,
                   .find_command = dispatch_find_for_store,
                   .commands = &node->commands,
                   .interpreter = node->interpreter},
        .publish = publish_for_store,
        .context = node,
    });
    limits_apply_to_store(node);
    node->admin = admin_new(
        &(struct admin_options){&node->info, node->log, node->access, node->store, &node->runners});
    for (size_t i = 0; i < node->worker_count; i++)
        worker_init(&node->workers[i], node, i);
}

static void init_membership(struct node *node)
{
    node->membership = membership_new(&(struct membership_options){
        .settings = node->settings,
        .log = node->log,
        .stats = &node->stats,
        .runner = &node->runners.each[0],
        .loss_function = PUBSUB_CUT_SUBSCRIBERS,
        .peer_callbacks = store_peer_callbacks(node->store),
        .context = node,
        .on_joined = on_joined,
        .on_left = on_left,
    });
    node->info.membership = node->runners.membership = node->membership;
}

/* These handles keep nothing running, and so can stay until the very end. */
static void watch_signals(struct node *node, uv_loop_t *loop)
{
    node->signals = (struct signal_watcher){.on_signal = on_signal, .context = node};
    signal_watcher_start(&node->signals, loop);
    uv_timer_init(loop, &node->exit_timer);
    uv_unref((uv_handle_t *)&node->exit_timer);
}

static void node_fini(struct node *node, uv_loop_t *loop)
{
    signal_watcher_close(&node->signals);
    uv_close((uv_handle_t *)&node->exit_timer, NULL);
    uv_run(loop, UV_RUN_DEFAULT);

    admin_free(node->admin);
    store_free(node->store);
    if (node->membership)
        membership_free(node->membership);
    for (size_t i = 0; i < node->worker_count; i++)
        worker_fini(&node->workers[i]);
    for (size_t kind = 0; kind < TOPIC_KINDS; kind++)
        topic_counts_fini(&node->topic_counts[kind]);
    certificates_fini(&node->certificates);
    access_free(node->access);
    absentees_fini(&node->absentees);
    interpreter_free(node->interpreter);
    slowlog_free(node->info.slowlog);
    command_stats_fini(&node->command_stats);
    command_table_fini(&node->commands);
    batch_runners_fini(&node->runners);
    free(node->workers);
    acceptor_fini(&node->acceptor);
    free(node->stats.each);
}

/* Checking a large store takes long, and this thread's loop does not run meanwhile. */
static int start_store(struct node *node)
{
    pthread_t waiter = signals_begin_exit_on_stop(node->log);
    int result = store_start(node->store, node->membership);
    signals_end_exit_on_stop(waiter);
    return result;
}

static int start(struct node *node)
{
    const struct settings *settings = node->settings;
    log_info(node->log, "fanbus " FANBUS_VERSION " is starting as %s, with %zu worker%s",
             settings->node_name, node->worker_count, node->worker_count == 1 ? "" : "s");
    if (settings->clustered)
        init_membership(node);
    for (size_t i = 1; i < node->worker_count; i++)
        worker_start_thread(&node->workers[i]);

    int result = reload_init(node);
    if (result == 0)
        result = acceptor_open(&node->acceptor);
    if (result == 0)
        result = admin_start(node->admin);
    if (result == 0)
        result = start_store(node);
    if (result < 0)
        return result;
    admin_on_started(node->admin);
    if (node->membership)
        return membership_start(node->membership);
    on_joined(node);
    return 0;
}

int node_run(struct settings *settings, const struct launch *launch, struct log *log)
{
    struct node node = {.settings = settings,
                        .settings_lock = PTHREAD_MUTEX_INITIALIZER,
                        .launch = launch,
                        .log = log};
    signals_init();
    if (settings->clustered || settings->threads > 1)
        resources_share_single_cpu();
    node_init(&node);
    uv_loop_t *loop = &node_first_worker(&node)->loop.uv;
    watch_signals(&node, loop);

    int result = start(&node);
    if (result < 0) {
        node.is_draining = true;
        on_left(&node);
    }
    uv_run(loop, UV_RUN_DEFAULT);
    node_fini(&node, loop);
    if (result == 0)
        log_info(log, "stopped");
    return result;
}
