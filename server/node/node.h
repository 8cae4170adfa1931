/* One fanbus process: it makes the parts of the layers below, connects them, and takes them from
 * start to shutdown. Only this folder sees all of it. */
#pragma once

#include "server/commands/command_stats.h"
#include "server/commands/slowlog.h"
#include "server/net/eviction.h"
#include "server/node/acceptor.h"
#include "server/node/certificates.h"
#include "server/node/signals.h"
#include "server/node/worker.h"
#include "server/settings/launch.h"

struct node {
    struct settings *settings;
    pthread_mutex_t settings_lock; /* held while a reload changes them */
    const struct launch *launch;
    struct log *log;

    struct worker *workers;
    size_t worker_count;

    /* What the workers share. */
    struct node_info info;
    struct hash_key hash_key;
    struct stats_set stats;
    struct budget budget;
    struct eviction eviction;
    struct access *access;
    struct batch_runners runners;
    struct topic_counts topic_counts[TOPIC_KINDS];
    struct absentees absentees;
    struct command_table commands;
    struct command_stats command_stats;
    struct interpreter *interpreter; /* the store's thread runs it */

    /* For the first worker's thread alone. */
    struct membership *membership; /* NULL without a bus */
    struct store *store;
    struct admin *admin;
    struct acceptor acceptor;
    struct certificates certificates;
    struct signal_watcher signals;
    uv_timer_t exit_timer;
    bool is_draining;
    size_t drained_workers;
};

/* Serves until SIGTERM or SIGINT, and shuts down. Logs the cause if it cannot start. */
int node_run(struct settings *settings, const struct launch *launch, struct log *log);

static inline struct worker *node_first_worker(const struct node *node)
{
    return &node->workers[0];
}

/* One more worker has no clients left. */
void node_on_drained(struct node *node);
