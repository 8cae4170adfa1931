/* Finds the node that serves the store, and passes messages between this node's sessions, its
 * server if it has one, and the other members. It does no I/O.
 *
 * Each node tells each peer its status: whom it takes for the queue node, which store it remembers,
 * and whether it has one, with its server's epoch. Statuses that contradict each other stop the
 * queues. */
#pragma once

#include "cluster/cluster.h"
#include "server/store/identity.h"
#include "server/store/session.h"

#define PEER_SELF 0

/* Messages are only borrowed. None of these may call back into the tracker. */
struct tracker_handlers {
    void (*send_unicast)(void *context, uint64_t peer, struct blob *message);
    void (*to_session)(void *context, uint32_t worker, struct blob *message);
    /* For every session, in order with its messages. */
    void (*on_route)(void *context, const struct route *route);
    /* These two only on the queue node. */
    void (*to_server)(void *context, uint64_t peer, struct blob *message);
    void (*set_open)(void *context, bool is_open);
};

struct node_status {
    struct list link;
    uint64_t peer;
    bool is_present;
    bool is_known;
    bool is_told; /* ours */

    char queue_node[CLUSTER_MAX_NAME_SIZE + 1];
    bool claims; /* to be that node */
    uint64_t epoch;
    struct store_identity store; /* that it holds */
    struct store_identity remembered;
};

struct leader_tracker {
    const struct tracker_handlers *handlers;
    void *context;
    struct log *log;

    struct node_status own;
    struct list statuses; /* its own too */
    bool is_serving;
    bool is_open;
    bool has_failed;
    char failure[400];

    struct route route;
    uint64_t route_peer;
    uint64_t last_route_id;
};

/* `queue_node` may be NULL. */
void tracker_init(struct leader_tracker *tracker, const char *queue_node, bool claims,
                  struct log *log, const struct tracker_handlers *handlers, void *context);
void tracker_fini(struct leader_tracker *tracker);

/* The store that this node holds, before it serves. Without a bus it need not be said. */
void tracker_set_store(struct leader_tracker *tracker, struct store_identity store);

/* Whether this node's server may run, if it has one and nothing else speaks against it. */
void tracker_set_serving(struct leader_tracker *tracker, bool is_serving);

/* The store could not be opened at its first use. Commands are refused with that reason. */
void tracker_on_failure(struct leader_tracker *tracker, struct slice reason);

/* Lets a server that has failed try again. */
void tracker_retry(struct leader_tracker *tracker);

void tracker_on_peer(struct leader_tracker *tracker, uint64_t peer, enum peer_state state);
void tracker_on_unicast(struct leader_tracker *tracker, uint64_t peer, struct blob *message);

/* What a session sends. */
void tracker_from_session(struct leader_tracker *tracker, uint64_t route_id, struct blob *message);

/* What the server sends and announces. */
void tracker_from_server(struct leader_tracker *tracker, uint64_t peer, struct blob *message);
void tracker_on_epoch(struct leader_tracker *tracker, uint64_t epoch, bool has_failed);
