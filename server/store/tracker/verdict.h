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
