/* This node's part in the store: carries messages between the leader tracker, which lives on the
 * first worker's thread, and the threads of the sessions and the server. Use it from the first
 * worker's thread, unless a function says otherwise.
 *
 *     client -> session -> tracker -> (unicast -> the queue node's tracker ->) server -> keyspace
 */
#pragma once

#include "server/calls/membership.h"
#include "server/store/thread.h"
#include "server/store/worker.h"

struct store_options {
    const struct settings *settings;
    struct loop *loop; /* the first worker's */
    size_t worker_count;
    struct server_options server; /* but for its callbacks and their context */
};

struct store *store_new(const struct store_options *options);

/* For store_worker_init(). */
void store_add_worker(struct store *store, uint32_t index, struct store_worker *worker);

/* For cluster_options. */
struct cluster_peer_callbacks store_peer_callbacks(struct store *store);

/* On the queue node, opens the store and starts the server. `membership` is NULL without a bus.
 * Logs the cause of a failure. */
int store_start(struct store *store, struct membership *membership);

/* The node has joined the cluster. */
void store_on_joined(struct store *store);

/* Ends the server and sends word of it, so that the other nodes wait for the next. Unicasts that
 * still come are ignored. */
void store_close(struct store *store);

/* After the workers' loops have ended. */
void store_free(struct store *store);

/* For a session, on its loop's thread. */
void store_from_session(struct store *store, struct loop *from, uint64_t route_id,
                        struct blob *message);

/* For any thread. Free the result, which is NULL unless this is the queue node. */
struct store_view *store_view(struct store *store);
