/* The nodes that a transaction works on. Each is read once and written once, however many commands
 * use it. */
#pragma once

#include "common/map.h"
#include "server/store/keys/tree_node.h"

/* A node's page, and at worst a page of LMDB's tree for it alone. */
#define NODE_REWRITE_COST (8 * KIB)

struct node_array {
    struct tree_node **nodes;
    size_t count;
    size_t capacity;
};

/* Zeroed at first, but for `records`. */
struct node_cache {
    struct records *records;
    struct map by_key;
    struct node_array used; /* in order of first use */
    struct node_array spare;
    size_t trimmed_count; /* of those in use, after the last trim */
    size_t changed_count; /* of those in use */
    size_t changed_size;  /* of all that the transaction has changed, saved or not */
    uint64_t work;        /* in the units of records_work() */

    uint64_t savepoint; /* the number of the present one, or the last */
    bool has_savepoint;
    size_t changed_size_before;
    struct node_array copies; /* of the nodes that held changes then */
};

void node_cache_fini(struct node_cache *cache);

/* Forgets all nodes, having written the changed ones if `should_save`. */
void node_cache_clear(struct node_cache *cache, bool should_save);

/* Begins an operation on a tree. The nodes that have not been changed may go. */
void node_cache_trim(struct node_cache *cache);

/* It is empty if there is no such node. */
struct tree_node *node_cache_get(struct node_cache *cache, struct record_key key);

/* For a key that has never been used. It is empty, and counts as changed. */
struct tree_node *node_cache_create(struct node_cache *cache, struct record_key key);

/* Call it before changing the node, which then stays until the cache is cleared. */
void node_cache_touch(struct node_cache *cache, struct tree_node *node);

/* See savepoint.h. */
void node_cache_begin_savepoint(struct node_cache *cache);
void node_cache_end_savepoint(struct node_cache *cache, bool should_roll_back);
