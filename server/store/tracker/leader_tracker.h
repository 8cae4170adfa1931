/* Finds the node that serves the store, and passes messages between this node's sessions, its copy
 * if it has one, and the other members. It does no I/O.
 *
 * Each node tells each peer its status. Statuses that contradict each other stop the queues. */
#pragma once

#include "cluster/cluster.h"
#include "server/store/replica.h"
#include "server/store/session.h"
#include "server/store/tracker/store_health.h"

/* Everything is only borrowed. None of these may call back into the tracker. */
struct tracker_handlers {
    void (*send_unicast)(void *context, uint64_t peer, struct blob *message);
    void (*to_session)(void *context, uint32_t worker, struct blob *message);
    /* For every session, in order with its messages. */
    void (*on_route)(void *context, const struct route *route);
    void (*on_health)(void *context, const struct store_health *health);

    void (*to_server)(void *context, uint64_t peer, struct blob *message);
    /* Only for the only queue node. */
    void (*set_open)(void *context, bool is_open);
    /* Only for a replicated copy. The capacity is the least among those that are in reach. */
    void (*on_roster)(void *context, const struct roster *roster, uint64_t capacity);
};

struct leader_tracker {
    const struct tracker_handlers *handlers;
    void *context;
    struct log *log;

    /* It becomes ready when a restart of another node would cost the store nothing more for this
     * one's having restarted, and stays so unless its copy fails. */
    struct node_status own;
    struct list statuses; /* its own too */
    struct blob *told;    /* its own, as last sent */
    bool is_serving;
    bool is_open;
    bool is_stray; /* its copy is not of the store that the others have */
    bool has_twin;
    bool is_cloned; /* another process has had its copy's id, so it takes no part any more */
    char failure[REPLICA_FAILURE_SIZE];

    struct route route;
    uint64_t route_peer;
    uint64_t last_route_id;
};

struct tracker_options {
    const char *name;
    const char *queue_nodes; /* may be NULL */
    bool is_replicated;      /* this node runs a copy, with others */
    struct log *log;
    const struct tracker_handlers *handlers;
    void *context;
};

void tracker_init(struct leader_tracker *tracker, const struct tracker_options *options);
void tracker_fini(struct leader_tracker *tracker);

/* Whether this node has joined the cluster, and is not leaving it. */
void tracker_set_serving(struct leader_tracker *tracker, bool is_serving);

void tracker_on_peer(struct leader_tracker *tracker, uint64_t peer, enum peer_state state);
void tracker_on_unicast(struct leader_tracker *tracker, uint64_t peer, struct blob *message);

/* What a session sends. */
void tracker_from_session(struct leader_tracker *tracker, uint64_t route_id, struct blob *message);

/* What this node's copy sends and announces. */
void tracker_from_server(struct leader_tracker *tracker, uint64_t peer, struct blob *message);
void tracker_on_replica(struct leader_tracker *tracker, const struct replica_status *status);
void tracker_on_copy(struct leader_tracker *tracker, const struct copy_status *status);

/* Whether this node's copy leads, and another could. */
bool tracker_can_hand_over(const struct leader_tracker *tracker);
