/* This node's part in the work queues: carries messages between the router, which lives on the
 * first worker's thread, and the threads of the desks and the service. Use it from the first
 * worker's thread, unless a function says otherwise.
 *
 *     client -> desk -> router -> (letter -> the queue node's router ->) service -> lists */
#pragma once

#include "cluster/cluster.h"
#include "server/queue/survey.h"

struct node;
struct worker;
struct queue;

struct queue *queue_new(struct node *node);

/* For cluster_options. */
struct cluster_peer_callbacks queue_post(struct queue *queue);

/* On the queue node, starts the service and opens its store if it has one. Logs the cause of a
 * failure. */
int queue_start(struct queue *queue);

/* The node has joined the cluster. */
void queue_on_joined(struct queue *queue);

/* Ends the service and sends word of it, so that the other nodes keep their waiting clients and try
 * again later. Letters that still come are ignored. */
void queue_close(struct queue *queue);

/* After the workers' loops have ended. */
void queue_free(struct queue *queue);

/* For `from`'s desk, on its thread. */
void queue_send_request(struct worker *from, uint64_t route_id, struct blob *request);

/* For any thread. Free the result, which is NULL unless this is the queue node. It is a second or
 * so old, and is kept only while this node or another may have an HTTP port to show it on. */
struct queue_view *queue_view(struct queue *queue);
