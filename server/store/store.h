/* This node's part in the store: runs the threads of wiring.h, on the real disk, clock and bus, and
 * connects them to the workers' sessions. The tracker lives on the first worker's thread. Use it
 * from there, unless a function says otherwise. */
#pragma once

#include "server/calls/membership.h"
#include "server/store/wiring.h"
#include "server/store/worker.h"

struct store_options {
    const struct settings *settings;
    struct loop *loop; /* the first worker's */
    size_t worker_count;
    struct server_options server; /* but for its callbacks and their context */
    /* Broadcast it, and then call store_on_published(). */
    void (*publish)(void *context, struct slice publication);
    void *context;
};

struct store *store_new(const struct store_options *options);

/* For store_worker_init(). */
void store_add_worker(struct store *store, uint32_t index, struct store_worker *worker);

/* For cluster_options. */
struct cluster_peer_callbacks store_peer_callbacks(struct store *store);

/* On a queue node, opens its copy. `membership` is NULL without a bus. Logs the cause of a failure.
 */
int store_start(struct store *store, struct membership *membership);

/* The node has joined the cluster. */
void store_on_joined(struct store *store);

/* Runs `task` on the thread that runs commands, between two of its turns; or at once, on a node
 * that has none. Not after store_close(). */
void store_post(struct store *store, struct task *task, void (*run)(struct task *task));

/* For such a task: takes max-queue-size from the settings again. */
void store_apply_settings(struct store *store);

/* As server_on_published(). */
void store_on_published(struct store *store, uint64_t id);

/* The node is going to stop, so another copy should lead. */
void store_leave(struct store *store);

/* After that: calls `on_done` once this copy no longer leads, or has tried for long enough. That
 * may be at once. */
void store_await_handover(struct store *store, void (*on_done)(void *context), void *context);

/* Ends the copy and sends word of it, so that the other nodes wait for the next. Unicasts that
 * still come are ignored. */
void store_close(struct store *store);

/* After the workers' loops have ended. */
void store_free(struct store *store);

/* For a session, on its loop's thread. */
void store_from_session(struct store *store, struct loop *from, uint64_t route_id,
                        struct blob *message);

/* These two are for any thread. Free the result. The first is NULL unless this node serves. */
struct store_view *store_view(struct store *store);
struct store_health *store_health(struct store *store);
