/* Names the nodes that should be in the cluster and are not: members that are silent or have
 * vanished, and nodes that the settings expect. It is for operators; the protocol does not use it.
 * A zeroed one knows of no node. */
#pragma once

#include "cluster/cluster.h"
#include "common/names.h"

/* A member that has sent nothing for this long is missing, whatever member-timeout is. */
#define MISSING_AFTER_US (5 * CLUSTER_MAX_HEARTBEAT_US / 2)

/* How long a node stays named. A node that has no member goes on naming its peers. */
#define MISSING_FOR_US (3600 * SECOND_US)

#define MISSING_MAX_PEERS 64
#define MISSING_MAX_KNOWN (2 * CLUSTER_MAX_MEMBERS)
#define MISSING_MAX_LISTED CLUSTER_MAX_MEMBERS

enum missing_reason {
    MISSING_SILENT,   /* it was a member, and did not say goodbye */
    MISSING_STOPPED,  /* it did, but the settings expect it */
    MISSING_UNSEEN,   /* they expect it, and it has not been met */
    MISSING_REFUSING, /* it is a peer, and refuses this node */
};

struct missing_node {
    uint64_t incarnation;                 /* zero if it has not been met */
    char name[CLUSTER_MAX_NAME_SIZE + 1]; /* either of these two may be empty */
    struct address address;
    enum missing_reason reason;
    uint64_t since_us;
};

/* What is known of the cluster at one moment. */
struct cluster_snapshot {
    uint64_t now_us;
    const char *own_name;
    const char *queue_nodes; /* as in names.h */
    const struct cluster_member_status *members;
    size_t member_count;
    const struct address *peers;             /* the setting */
    const struct cluster_seed_status *seeds; /* for each of those */
    size_t peer_count;
    bool (*has_said_goodbye)(const struct cluster *cluster, uint64_t incarnation);
    const struct cluster *cluster;
};

struct missing_nodes {
    struct missing_node known[MISSING_MAX_KNOWN]; /* members, present and former */
    size_t known_count;
    struct expected_node {
        uint64_t incarnation; /* that was last found there */
        uint64_t seen_us;     /* or when it was first expected */
    } peers[MISSING_MAX_PEERS], queue_nodes[NAMES_MAX_COUNT];
};

/* Takes note of the snapshot. Fills `list` with at most MISSING_MAX_LISTED, and returns how many.
 */
size_t missing_nodes_update(struct missing_nodes *nodes, const struct cluster_snapshot *snapshot,
                            struct missing_node *list);

const char *missing_reason_name(enum missing_reason reason);
