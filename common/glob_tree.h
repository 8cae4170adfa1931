/* A radix tree of pattern outlines (see glob_outline): the shape that glob_index searches.
 *
 * The labels from the root down to a node spell an outline. A star can only be the last byte of a
 * label. Every node but the root holds entries, or forks, or ends in a star that leads on. */
#pragma once

#include "common/list.h"
#include "common/map.h"
#include "common/slice.h"

struct glob_node {
    struct slice label;
    bool ends_in_star;
    struct map children;     /* by the first byte of their labels */
    uint64_t child_bytes[4]; /* the same bytes, a bit each: most look-ups are misses */
    struct list entries;     /* the user's */
    uint64_t last_search;    /* the user's */
    struct glob_node *parent;
};

/* A root that has been pruned of all its children holds no memory. */
void glob_tree_init(struct glob_node *root);

/* The node for `outline`, made if need be. It stays in place for as long as it has entries. */
struct glob_node *glob_tree_reach(struct glob_node *root, struct slice outline);

/* Frees what is no longer needed now that `node` has lost an entry, perhaps `node` itself. */
void glob_tree_prune(struct glob_node *node);

static inline bool glob_node_has_child(const struct glob_node *node, char first)
{
    return node->child_bytes[(uint8_t)first / 64] >> (uint8_t)first % 64 & 1;
}

/* The child whose label begins with `first`, which must exist. */
static inline struct glob_node *glob_node_child(const struct glob_node *node, char first)
{
    return map_first(&node->children, (uint8_t)first)->value.pointer;
}
