/* This node as a member of the cluster: ties the cluster's state machine to the bus, the clock and
 * the workers. It lives on the first worker's thread. */
#pragma once

#include "cluster/bus_tls.h"
#include "cluster/cluster.h"

struct node;
struct membership;

/* A copy of the cluster's state, at most a tick old. */
struct membership_view {
    struct cluster_status status;
    size_t count;
    struct cluster_member_status members[CLUSTER_MAX_MEMBERS];
};

struct membership *membership_new(struct node *node);

/* See bus_use_tls(). */
int membership_use_tls(struct membership *membership, const struct bus_pem *pem,
                       struct buffer *error);

/* Listens and looks for peers. Calls node_on_joined() once clients may be served. Logs the cause
 * of a failure. */
int membership_start(struct membership *membership);

/* Makes a call on the other members, and reports to call_on_answer() and call_on_settled(). */
void membership_call(struct membership *membership, struct blob *records, void *token);

/* See cluster_send_unicast(). */
void membership_send_letter(struct membership *membership, uint64_t peer, struct blob *letter);

/* Call it at the end of each turn. */
void membership_advance(struct membership *membership);

/* Calls node_on_left() once the other members have been told. */
void membership_leave(struct membership *membership);

/* Free it after the workers' loops have ended. */
void membership_close(struct membership *membership);
void membership_free(struct membership *membership);

/* For any thread. Free the result. A NULL membership is a cluster of one. */
struct membership_view *membership_view(struct membership *membership);
