/* What the statuses of the nodes that are present add up to. */
#pragma once

#include "server/store/tracker/node_status.h"

struct verdict {
    /* The leader, or the only queue node. */
    const struct node_status *owner;
    const struct node_status *member;    /* of a replicated store, if there is any */
    const struct node_status *dissenter; /* its queue-node rules out ours */
    /* It remembers another store than `offered`, which is served or is about to be. */
    const struct node_status *objector;
    struct store_identity offered;
    const struct node_status
        *left_out; /* it has a store, and an empty one is about to be founded */
    const struct node_status *recovered; /* it has the store that is to replace that of `member` */
    const struct node_status *twin;      /* it runs a copy under this node's name */
    bool has_lost_majority;              /* so many voters have lost their disks */
    size_t claimants;      /* to be the only queue node, or to bring the store to a founding */
    bool has_rival_stores; /* among those */
    bool has_heard_all;
    bool is_agreed;    /* all that run a copy have our queue-node */
    bool can_found;    /* every queue node is there, and none is a member yet */
    bool is_any_ready; /* of the others */
};

struct verdict verdict_judge(const struct list *statuses, const struct node_status *own);

/* Writes the error for commands that cannot be taken. Returns whether nothing may be served, rather
 * than that there is nobody to serve just now. */
bool verdict_explain(const struct verdict *verdict, const struct node_status *own, char *error,
                     size_t size);
