/* This node as a member of the cluster: connects the cluster's state machine to the bus, the clock
 * and the workers. It lives on the first worker's thread. */
#pragma once

#include "cluster/bus_tls.h"
#include "cluster/missing_nodes.h"
#include "server/calls/batch.h"
#include "server/settings/settings.h"

struct membership_options {
    const struct settings *settings;
    struct log *log;
    const struct stats_set *stats;
    struct batch_runner *runner; /* the first worker's */
    /* Called on every worker when batches were lost, as if in a batch made when the last was. */
    uint8_t loss_function;
    struct cluster_peer_callbacks peer_callbacks;

    void *context;
    void (*on_joined)(void *context); /* clients may be served */
    void (*on_left)(void *context);   /* the other members have been told */
};

/* A copy of the cluster's state, at most a tick old. */
struct membership_view {
    struct cluster_status status;
    size_t count;
    size_t missing_count;
    struct cluster_member_status members[CLUSTER_MAX_MEMBERS];
    struct missing_node missing[MISSING_MAX_LISTED];
};

struct membership *membership_new(const struct membership_options *options);

/* See bus_use_tls(). */
void membership_use_tls(struct membership *membership, SSL_CTX *context);

/* Listens and looks for peers. Logs the cause of a failure. */
int membership_start(struct membership *membership);

/* Sends a batch to the other members, and reports to batch_on_answer() and batch_on_settled(). */
void membership_send_batch(struct membership *membership, struct blob *records, void *token);

/* See cluster_send_unicast(). */
void membership_send_unicast(struct membership *membership, uint64_t peer, enum unicast_lane lane,
                             struct blob *message);

/* Call it at the end of each turn. */
void membership_advance(struct membership *membership);

void membership_leave(struct membership *membership);

/* Free it after the workers' loops have ended. */
void membership_close(struct membership *membership);
void membership_free(struct membership *membership);

/* For any thread. Free the result. A NULL membership is a cluster of one. */
struct membership_view *membership_view(struct membership *membership);
