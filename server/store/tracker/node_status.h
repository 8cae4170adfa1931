/* What each node tells every other about its part in the store. */
#pragma once

#include "cluster/consensus/roster.h"
#include "common/list.h"
#include "server/store/identity.h"

#define PEER_SELF 0

struct node_status {
    struct list link;
    uint64_t peer;
    bool is_present;
    bool is_known;
    bool is_told; /* ours */

    char name[NAMES_MAX_NAME_SIZE + 1];
    char queue_nodes[NAMES_MAX_SIZE]; /* its setting */
    uint64_t epoch;                   /* in which it serves, or zero */
    struct store_identity store;      /* that it holds */
    struct store_identity remembered;
    uint64_t capacity; /* of its copy, in bytes; zero if that is not known */
    bool is_ready;
    bool has_unused_store; /* in its data-dir, though it is no queue node */
    struct copy_status copy;
};

static inline struct node_status *node_status_of(struct list *link)
{
    return CONTAINER_OF(link, struct node_status, link);
}

/* Whether it takes itself for the only queue node. */
static inline bool node_status_is_lone(const struct node_status *status)
{
    return status->name[0] && strcmp(status->name, status->queue_nodes) == 0;
}

/* A whole MESSAGE_STATUS, and its body. */
void node_status_encode(const struct node_status *status, struct buffer *out);
void node_status_decode(struct node_status *status, uint64_t epoch, struct slice body);
