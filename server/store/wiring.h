/* Joins the parts of one node's store, which run on three threads. It does no I/O: its owner runs
 * the threads, and carries tasks to them.
 *
 *     sessions <-> tracker <-> replica <-> consensus
 *                     ^                        ^
 *                     +------- the bus --------+  (through the tracker's thread)
 *
 * Use it from the tracker's thread, unless a function says otherwise. */
#pragma once

#include "cluster/consensus/consensus.h"
#include "common/mailbox.h"
#include "server/store/tracker/leader_tracker.h"

enum store_thread {
    THREAD_TRACKER,
    THREAD_REPLICA,
    THREAD_CONSENSUS,
    THREAD_COUNT,
};

/* Everything is only borrowed. */
struct wiring_host {
    /* These three are called on any thread. Tasks for one thread run in order. */
    void (*post)(void *context, enum store_thread thread, struct task *task,
                 void (*run)(struct task *task));
    uint64_t (*now_us)(void *context);
    uint64_t (*wall_us)(void *context);

    void (*send_unicast)(void *context, uint64_t peer, enum unicast_lane lane,
                         struct blob *message);
    void (*to_session)(void *context, uint32_t worker, struct blob *message);
    void (*on_route)(void *context, const struct route *route);
    void (*on_health)(void *context, const struct store_health *health);
    void (*on_view)(void *context, struct blob *view);        /* a struct store_view; may be NULL */
    void (*publish)(void *context, struct blob *publication); /* as in server_options */
};

struct wiring_options {
    const char *name;
    const char *queue_nodes;      /* may be NULL */
    bool is_replicated;           /* this node runs a copy, with others */
    struct server_options server; /* but for its callbacks and their context */
    const struct wiring_host *host;
    void *context;
};

struct wiring {
    struct wiring_options options;
    struct leader_tracker tracker;
    bool is_running[THREAD_COUNT]; /* a thread ends only after wiring_close() */
    bool is_closed;
    struct replica replica;
    struct consensus *consensus;
};

void wiring_init(struct wiring *wiring, const struct wiring_options *options);

/* Every task that was posted must have run. Those of a thread that has ended do nothing. */
void wiring_fini(struct wiring *wiring);

/* Before their threads start. The first takes over `keyspace`, which may be NULL as for
 * replica_init(). The second fills in the name, the names and the callbacks, and fails as
 * consensus_new() does. */
void wiring_start_replica(struct wiring *wiring, struct replica_folder folder,
                          struct keyspace *keyspace);
bool wiring_start_consensus(struct wiring *wiring, struct consensus_options options,
                            struct buffer *error);

/* On that thread, which is not the tracker's: call the first after each round of tasks and by the
 * time that it returns, and the second last of all. Without `should_save` it is as in a crash. */
uint64_t wiring_advance(struct wiring *wiring, enum store_thread thread);
void wiring_end(struct wiring *wiring, enum store_thread thread, bool should_save);

struct cluster_peer_callbacks wiring_peer_callbacks(struct wiring *wiring);

/* As server_on_published(). */
void wiring_on_published(struct wiring *wiring, uint64_t id);

/* The node is going to stop, so another copy should lead. */
void wiring_leave(struct wiring *wiring);

/* Nothing more is posted from this thread. */
void wiring_close(struct wiring *wiring);
