/* One libuv loop with its own connections and registry. The first worker runs on the main thread,
 * and also has the listener and the bus. Workers reach each other only by posting tasks. */
#pragma once

#include "server/access/gate.h"
#include "server/net/net.h"
#include "server/net/tls_server.h"
#include "server/pubsub/batcher.h"
#include "server/pubsub/fanout.h"
#include "server/queue/orders.h"
#include "server/resp/parser.h"

struct worker {
    struct node *node;
    struct stats *stats;
    struct net net;
    struct registry registry;
    struct fanout fanout;
    struct batcher batcher;
    struct gate gate;
    struct orders orders;

    /* Scratch space for whichever command is running. */
    struct request request;
    struct buffer reply;
    struct buffer muted_reply;

    pthread_t thread;
    uv_loop_t loop;
    struct mailbox mailbox;
    uv_prepare_t turn_end;
    uv_idle_t busy;
    struct task control; /* for each step of the shutdown in turn */

    struct list memory_waiters; /* clients whose large requests wait for the budget */
    uv_timer_t memory_timer;
    uint64_t checked_turnover;

    uv_timer_t drain_timer;
    uint64_t drain_started_us;
    size_t drain_total;
};

void worker_init(struct worker *worker, struct node *node, struct stats *stats);

/* For all but the first worker. */
void worker_start_thread(struct worker *worker);

/* Runs `task` on `to`'s thread; at once if that is `from`'s, the caller's. */
void worker_post(struct worker *from, struct worker *to, struct task *task,
                 void (*run)(struct task *task));

/* Has the timer's loop turn once more within so long, unless the timer is set already. */
void worker_wake_in(uv_timer_t *timer, uint64_t delay_ms);

/* Reads the time into `net.now_us`, and returns it. */
uint64_t worker_read_clock(struct worker *worker);

/* The rest is for the first worker's thread. */

/* Gives the worker a new client's socket. `tls_server` is NULL for plain TCP. */
void worker_adopt(struct worker *worker, int fd, SSL_CTX *tls_server, uint64_t client_id);

/* Closes the clients, spread over drain-time, and then calls node_on_drained(). */
void worker_drain(struct worker *worker);

/* Ends the loop of a worker that has no clients, and waits for its thread if it has its own. */
void worker_stop(struct worker *worker);

/* After its loop has ended. */
void worker_fini(struct worker *worker);
