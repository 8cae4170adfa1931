/* This node's part in the work queues: carries messages between the router, which lives on the
 * first worker's thread, and the threads of the desks and the service. Use it from the first
 * worker's thread, unless a function says otherwise.
 *
 *     client -> desk -> router -> (letter -> the queue node's router ->) service -> lists */
#pragma once

#include "server/calls/membership.h"
#include "server/queue/orders.h"
#include "server/queue/survey.h"

struct queue_options {
    const struct settings *settings;
    struct log *log;
    const struct hash_key *key;
    struct budget *budget;
    struct loop *loop; /* the first worker's */
    size_t worker_count;
};

struct queue *queue_new(const struct queue_options *options);

/* For orders_init(). */
void queue_add_desk(struct queue *queue, uint32_t index, struct orders *orders);

/* For cluster_options. */
struct cluster_peer_callbacks queue_peer_callbacks(struct queue *queue);

/* On the queue node, starts the service and opens its store if it has one. `membership` is NULL
 * without a bus. Logs the cause of a failure. */
int queue_start(struct queue *queue, struct membership *membership);

/* The node has joined the cluster. */
void queue_on_joined(struct queue *queue);

/* Ends the service and sends word of it, so that the other nodes keep their waiting clients and try
 * again later. Letters that still come are ignored. */
void queue_close(struct queue *queue);

/* After the workers' loops have ended. */
void queue_free(struct queue *queue);

/* For a desk, on its loop's thread. */
void queue_send_request(struct queue *queue, struct loop *from, uint64_t route_id,
                        struct blob *request);

/* For any thread. Free the result, which is NULL unless this is the queue node. It is a second or
 * so old, and is kept only while this node or another may have an HTTP port to show it on. */
struct queue_view *queue_view(struct queue *queue);
