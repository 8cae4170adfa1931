#include "server/node.h"

#include <signal.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/crypto.h"
#include "common/memory.h"
#include "server/admin/admin.h"
#include "server/membership.h"
#include "server/queue/queue.h"
#include "server/reload.h"
#include "server/resources.h"

#define MAX_ARGUMENTS (2 * KIB * KIB)
/* What a request or a transaction may hold besides one message of the largest size. */
#define REQUEST_ALLOWANCE (64 * MIB)
/* Every worker sees every publish, so more than this seldom pays. */
#define MOST_AUTO_WORKERS 8
#define EXIT_PATIENCE_MS 1000

static size_t choose_worker_count(const struct settings *settings)
{
    if (settings->threads > 0)
        return settings->threads;
    /* One CPU is left to NNG and the kernel. */
    size_t cpus = resources_cpu_count();
    return cpus <= 2 ? 1 : MIN(cpus - 1, MOST_AUTO_WORKERS);
}

static size_t choose_max_clients(const struct node *node)
{
    size_t files = resources_raise_file_limit();
    const struct settings *settings = node->settings;
    size_t reserved = 30 + 2 * settings->bind.count + 8 * node->worker_count +
                      (settings->clustered ? 256 : 0) +
                      (settings->http_port ? settings->http_bind.count * ADMIN_MAX_CONNECTIONS : 0);
    size_t fitting = files - MIN(reserved, files / 2);
    if (fitting >= settings->max_clients)
        return settings->max_clients;
    log_info(node->log, "the limit of %zu open files allows %zu clients", files, fitting);
    return fitting;
}

size_t node_client_count(const struct node *node)
{
    /* In this order, so that no connection is seen to close before it opens. */
    uint64_t closed = stats_total(&node->stats, STAT_CONNECTIONS_CLOSED);
    uint64_t accepted = stats_total(&node->stats, STAT_CONNECTIONS_ACCEPTED);
    return accepted - MIN(closed, accepted);
}

void node_on_joined(struct node *node)
{
    if (node->is_draining)
        return;
    queue_on_joined(node->queue);
    admin_set_ready(node->admin, true);
    reception_start(&node->reception);
}

static void on_signal(uv_signal_t *signal, int number)
{
    struct node *node = signal->data;
    if (node->is_draining)
        return;
    if (number == SIGHUP) {
        reload_node(node);
        return;
    }
    node->is_draining = true;
    admin_set_ready(node->admin, false);
    signals_log_shutdown(node->log, number);
    reception_close(&node->reception);
    for (size_t i = 0; i < node->worker_count; i++)
        worker_drain(&node->workers[i]);
}

void node_on_drained(struct node *node)
{
    if (++node->drained_workers < node->worker_count)
        return;
    queue_close(node->queue);
    if (node->membership)
        membership_leave(node->membership);
    else
        node_on_left(node);
}

/* Only a name lookup can keep the loop running this long, and that cannot be interrupted. */
static void on_exit_overdue(uv_timer_t *timer UNUSED)
{
    _exit(EXIT_SUCCESS);
}

void node_on_left(struct node *node)
{
    admin_stop(node->admin);
    queue_close(node->queue);
    reception_close(&node->reception);
    if (node->membership)
        membership_close(node->membership);
    /* The first worker last, since the others may still be returning its calls. */
    for (size_t i = node->worker_count; i > 0; i--)
        worker_stop(&node->workers[i - 1]);
    uv_timer_start(&node->exit_timer, on_exit_overdue, EXIT_PATIENCE_MS, 0);
}

static void node_init(struct node *node)
{
    size_t max_message_size = node->settings->max_message_size;
    node->limits = (struct resp_limits){.max_arguments = MAX_ARGUMENTS,
                                        .max_argument_size = max_message_size,
                                        .max_request_size = max_message_size + REQUEST_ALLOWANCE};
    node->started_us = clock_now_us();
    node->worker_count = choose_worker_count(node->settings);
    node->max_clients = choose_max_clients(node);
    node->access = access_new(&node->settings->users);
    hash_key_init(&node->hash_key);
    unsigned char random[sizeof(node->run_id) / 2];
    crypto_random(random, sizeof(random));
    for (size_t i = 0; i < sizeof(random); i++)
        snprintf(node->run_id + 2 * i, 3, "%02x", random[i]);
    for (size_t kind = 0; kind < TOPIC_KINDS; kind++)
        topic_counts_init(&node->topic_counts[kind]);

    size_t count = node->worker_count;
    node->stats = (struct stats_set){memory_new_zeroed(count, sizeof(struct stats)), count};
    node->budget.limit = node->settings->max_client_memory;
    node->budget.stats = &node->stats;
    reception_init(&node->reception, node);
    node->workers = memory_new_zeroed(count, sizeof(*node->workers));
    for (size_t i = 0; i < count; i++)
        worker_init(&node->workers[i], node, &node->stats.each[i]);
    node->queue = queue_new(node);
    node->admin = admin_new(node);
}

/* These handles keep nothing running, and so can stay until the very end. */
static void watch_signals(struct node *node, uv_loop_t *loop)
{
    for (size_t i = 0; i < COUNT_OF(signals_handled); i++) {
        uv_signal_init(loop, &node->signals[i]);
        node->signals[i].data = node;
        uv_signal_start(&node->signals[i], on_signal, signals_handled[i]);
        uv_unref((uv_handle_t *)&node->signals[i]);
    }
    uv_timer_init(loop, &node->exit_timer);
    uv_unref((uv_handle_t *)&node->exit_timer);
}

static void node_fini(struct node *node, uv_loop_t *loop)
{
    for (size_t i = 0; i < COUNT_OF(node->signals); i++)
        uv_close((uv_handle_t *)&node->signals[i], NULL);
    uv_close((uv_handle_t *)&node->exit_timer, NULL);
    uv_run(loop, UV_RUN_DEFAULT);

    admin_free(node->admin);
    queue_free(node->queue);
    if (node->membership)
        membership_free(node->membership);
    for (size_t i = 0; i < node->worker_count; i++)
        worker_fini(&node->workers[i]);
    for (size_t kind = 0; kind < TOPIC_KINDS; kind++)
        topic_counts_fini(&node->topic_counts[kind]);
    certificates_fini(&node->certificates);
    access_free(node->access);
    free(node->workers);
    reception_fini(&node->reception);
    free(node->stats.each);
}

/* Checking a large store takes long, and this thread's loop does not run meanwhile. */
static int start_queue(struct node *node)
{
    pthread_t waiter = signals_begin_exit_on_stop(node->log);
    int result = queue_start(node->queue);
    signals_end_exit_on_stop(waiter);
    return result;
}

static int start(struct node *node)
{
    const struct settings *settings = node->settings;
    log_info(node->log, "fanbus " FANBUS_VERSION " is starting as %s, with %zu worker%s",
             settings->node_name, node->worker_count, node->worker_count == 1 ? "" : "s");
    if (settings->clustered)
        node->membership = membership_new(node);
    for (size_t i = 1; i < node->worker_count; i++)
        worker_start_thread(&node->workers[i]);

    int result = reload_init(node);
    if (result == 0)
        result = reception_open(&node->reception);
    if (result == 0)
        result = admin_start(node->admin);
    if (result == 0)
        result = start_queue(node);
    if (result < 0)
        return result;
    admin_on_started(node->admin);
    if (node->membership)
        return membership_start(node->membership);
    node_on_joined(node);
    return 0;
}

int node_run(const struct settings *settings, const struct launch *launch, struct log *log)
{
    struct node node = {.settings = settings, .launch = launch, .log = log};
    /* Threads inherit the mask, so only this one will be interrupted. */
    signals_init();
    node_init(&node);
    uv_loop_t *loop = &node_first_worker(&node)->loop;
    watch_signals(&node, loop);

    int result = start(&node);
    if (result < 0)
        node_on_left(&node);
    else
        signals_set_blocked(false);
    uv_run(loop, UV_RUN_DEFAULT);
    signals_set_blocked(true);
    node_fini(&node, loop);
    if (result == 0)
        log_info(log, "stopped");
    return result;
}
