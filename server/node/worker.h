/* One libuv loop with its own clients and its share of each layer. The first worker runs on the
 * main thread, and also has the listeners and the bus. Workers reach each other only by posting
 * tasks. */
#pragma once

#include "server/commands/publisher.h"
#include "server/commands/services.h"

struct worker {
    struct node *node;
    struct loop loop;
    pthread_t thread;
    uv_prepare_t turn_end;
    uv_idle_t busy;
    uint64_t checked_turnover;

    struct client_set clients;
    struct batcher batcher;
    struct pubsub pubsub;
    struct store_worker store;
    struct publisher publisher;
    struct services services;

    struct task control; /* for each step of the shutdown in turn */
    uv_timer_t drain_timer;
    uint64_t drain_started_us;
    size_t drain_total;
};

/* Its loop must have been initialised. */
void worker_init(struct worker *worker, struct node *node, size_t index);

/* For all but the first worker. */
void worker_start_thread(struct worker *worker);

/* The rest is for the first worker's thread. */

void worker_post(struct worker *worker, struct task *task, void (*run)(struct task *task));

/* Gives the worker a new client's socket. `tls_context` is NULL for plain TCP. */
void worker_adopt(struct worker *worker, int fd, SSL_CTX *tls_context, uint64_t client_id);

/* Ends the loop of a worker that has no clients, and waits for its thread if it has its own. */
void worker_stop(struct worker *worker);

/* After its loop has ended. */
void worker_fini(struct worker *worker);
