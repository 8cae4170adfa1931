/* Finds the queue node, and passes messages between this node's desks, its service if it has one,
 * and the other members. It does no I/O.
 *
 * Each node tells each peer its stance: whom it takes for the queue node, whether that is itself,
 * and if so its service's epoch. Two stances that contradict each other stop the queues. */
#pragma once

#include "cluster/cluster.h"
#include "common/list.h"
#include "server/queue/desk.h"

#define ROUTER_SELF 0

/* Messages are only borrowed. None of these may call back into the router. */
struct router_handlers {
    void (*send_letter)(void *context, uint64_t peer, struct blob *letter);
    void (*to_desk)(void *context, uint32_t desk, struct blob *message);
    /* For every desk, in order with its messages. */
    void (*on_route)(void *context, const struct route *route);
    /* These two only on the queue node. */
    void (*to_service)(void *context, uint64_t peer, struct blob *request);
    void (*set_open)(void *context, bool is_open);
};

struct stance {
    struct list link;
    uint64_t peer;
    bool is_present;
    bool is_known;
    bool is_told; /* ours */
    bool claims;
    uint64_t epoch;
    char queue_node[CLUSTER_MAX_NAME_SIZE + 1]; /* empty if it has none set */
};

struct router {
    const struct router_handlers *handlers;
    void *context;
    struct log *log;

    struct stance own;
    struct list stances; /* ours first */
    struct route route;
    uint64_t route_peer;
    uint64_t last_route_id;

    bool is_serving; /* the node has joined, and is not yet leaving */
    bool is_open;    /* as last asked of the service */
    bool has_failed;
};

/* `queue_node` may be NULL. `claims` says that it is this node's name. */
void router_init(struct router *router, const char *queue_node, bool claims, struct log *log,
                 const struct router_handlers *handlers, void *context);
void router_fini(struct router *router);

/* Lets the service open once the node has joined, and closes it before the node leaves. */
void router_set_serving(struct router *router, bool is_serving);

/* Lets a service whose commit failed try again. */
void router_retry(struct router *router);

void router_on_peer(struct router *router, uint64_t peer, enum peer_state state);
void router_on_letter(struct router *router, uint64_t peer, struct blob *letter);
void router_on_request(struct router *router, uint64_t route_id, struct blob *request);

/* What the service sends and announces. */
void router_on_answer(struct router *router, uint64_t peer, struct blob *message);
void router_on_epoch(struct router *router, uint64_t epoch, bool has_failed);
