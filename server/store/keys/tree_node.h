/* A node of a B+ tree, which is one record, and its copy in memory. What a cell means is the
 * business of types/tree.h.
 *
 *     node  key    an id, u64 number
 *           value  u8 level (0 for a leaf), u16 count of cells (never 0),
 *                  for each cell u16 where it ends, the cells */
#pragma once

#include "server/store/keys/record_key.h"

#define NODE_HEAD_SIZE (sizeof(uint8_t) + sizeof(uint16_t))
#define NODE_MAX_CELLS 400
#define NODE_STARTS_AT_ONCE 8
/* So that a node with one too many can always be split in two. */
#define NODE_MAX_CELL_SIZE ((STORE_MAX_VALUE_SIZE - NODE_HEAD_SIZE) / 2 - sizeof(uint16_t))

/* It has room for one cell more than can be stored. */
struct tree_node {
    struct record_key key;
    bool is_stored;
    bool is_changed;
    uint64_t savepoint; /* the last that has seen it */
    uint8_t level;
    size_t count;
    /* Of each cell, and of what follows the last. The rest mean nothing. */
    uint16_t starts[NODE_MAX_CELLS + 1 + NODE_STARTS_AT_ONCE];
    char cells[STORE_MAX_VALUE_SIZE + NODE_MAX_CELL_SIZE];
};

/* Leaves it an empty leaf. */
void tree_node_init(struct tree_node *node, struct record_key key);

/* It is empty if there is no such record. One that is malformed also fails the transaction. */
void tree_node_load(struct tree_node *node, struct records *records, struct record_key key);

/* Writes it, or deletes it if it is empty. It must not be overfull. */
void tree_node_save(struct tree_node *node, struct records *records);

static inline struct slice tree_node_cell(const struct tree_node *node, size_t index)
{
    return (struct slice){node->cells + node->starts[index],
                          (size_t)(node->starts[index + 1] - node->starts[index])};
}

static inline size_t tree_node_size(const struct tree_node *node)
{
    return NODE_HEAD_SIZE + node->count * sizeof(uint16_t) + node->starts[node->count];
}

static inline bool tree_node_is_overfull(const struct tree_node *node)
{
    return node->count > NODE_MAX_CELLS || tree_node_size(node) > STORE_MAX_VALUE_SIZE;
}

/* It must not be overfull yet. */
void tree_node_insert(struct tree_node *node, size_t index, struct slice cell);

void tree_node_remove(struct tree_node *node, size_t first, size_t count);

/* Gives `to` the level of `from`, and some of its cells in place of its own. */
void tree_node_copy(struct tree_node *to, const struct tree_node *from, size_t first, size_t count);

/* Where to split a node that is overfull, so that both parts fit. */
size_t tree_node_middle(const struct tree_node *node);
