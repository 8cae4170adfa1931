/* One fanbus process: its workers, its ports and its membership, from start to shutdown. What is
 * here does not change once the workers run, unless it says so. */
#pragma once

#include "server/access/access.h"
#include "server/certificates.h"
#include "server/reception.h"
#include "server/settings/launch.h"
#include "server/shedder.h"
#include "server/signals.h"
#include "server/worker.h"

/* The Redis release whose replies we give, for clients that ask. */
#define REDIS_VERSION "8.0.0"

struct node {
    const struct settings *settings;
    const struct launch *launch;
    struct log *log;
    struct access *access;
    struct resp_limits limits;
    size_t max_clients; /* the setting, or what the file limit allows */
    struct hash_key hash_key;
    char run_id[41];
    uint64_t started_us;

    struct worker *workers;
    size_t worker_count;
    struct stats_set stats;
    struct topic_counts topic_counts[TOPIC_KINDS];
    struct budget budget;   /* changes; for any thread */
    struct shedder shedder; /* changes; for any worker */
    struct queue *queue;
    struct membership *membership; /* NULL without a bus */
    struct admin *admin;

    /* For the first worker's thread alone. */
    struct reception reception;
    struct certificates certificates;
    uv_signal_t signals[SIGNALS_HANDLED_COUNT];
    uv_timer_t exit_timer;
    bool is_draining;
    size_t drained_workers;
};

/* Serves until SIGTERM or SIGINT, and shuts down. Logs the cause if it cannot start. */
int node_run(const struct settings *settings, const struct launch *launch, struct log *log);

static inline struct worker *node_first_worker(const struct node *node)
{
    return &node->workers[0];
}

size_t node_client_count(const struct node *node);

/* The steps of starting and stopping, each called when the one before has finished. */
void node_on_joined(struct node *node);
void node_on_drained(struct node *node);
void node_on_left(struct node *node);
