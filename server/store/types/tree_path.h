/* The way from a tree's root to a place in a leaf. Private to the tree's two files. */
#pragma once

#include "server/store/types/tree.h"

/* A split leaves seven children or more, so no tree gets there. */
#define TREE_MAX_DEPTH 24
#define TREE_CHILD_SIZE (2 * sizeof(uint64_t))

/* Valid until the next operation on any tree, but for the nodes that have been touched. */
struct tree_path {
    size_t leaf; /* the last step */
    struct tree_step {
        struct tree_node *node;
        size_t index;
    } steps[TREE_MAX_DEPTH + 1];
};

struct tree_child {
    uint64_t number;
    uint64_t count;
};

/* The node must be no leaf. */
struct tree_child tree_child_at(const struct tree_node *node, size_t index);

/* Fails the transaction and returns NULL if it is not there. */
struct tree_node *tree_load_child(struct keyspace *keyspace, const struct tree_node *node,
                                  size_t index);

/* The entries below its first `cell_count` cells. */
uint64_t tree_count_below(const struct tree_node *node, size_t cell_count);

/* Leads to the key, or to where it belongs, and returns whether it is there. If the transaction has
 * failed, the path may end before a leaf. */
bool tree_seek_key(struct tree tree, struct slice key, struct tree_path *path);

/* Returns false if there is no such entry. */
bool tree_seek_rank(struct tree tree, uint64_t rank, struct tree_path *path);
