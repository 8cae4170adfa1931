/* An ordered map on disk that also finds entries by rank, which LMDB cannot do, and whose keys may
 * have any length. Hashes, sets, sorted sets and streams are all made of these.
 *
 * It is a B+ tree of the nodes of tree_node.h, whose cells are those of cell.h. A leaf's cells are
 * the entries. A cell of any other node has the least key that its child may hold, which is not
 * heeded in the first, and as its value u64 the child's number and u64 the count of entries below
 * it.
 *
 * The root keeps its number, and an empty tree has no record. A node goes once it is empty. None
 * are merged, since a record is only as large as what it holds. */
#pragma once

#include "server/store/keys/keyspace.h"

struct tree {
    struct keyspace *keyspace;
    struct record_key root;
};

/* It is empty if the key does not exist. */
static inline struct tree tree_of(const struct key *key, uint64_t root)
{
    return (struct tree){key->keyspace, record_key_at(key->record.id, root)};
}

/* Both are valid during the call, which may use any tree but must add to or remove from only others
 * than this one. Returns whether to go on. */
typedef bool tree_visitor(void *context, struct slice key, struct slice value);

uint64_t tree_count(struct tree tree);

/* The value, if wanted, lies in the keyspace's scratch space. */
bool tree_get(struct tree tree, struct slice key, struct slice *value);

/* How many entries have a lesser key. */
uint64_t tree_rank(struct tree tree, struct slice key);

/* Entries by rank. */
struct span {
    uint64_t first;
    uint64_t count;
    bool is_reversed; /* they are visited from the last to the first */
};

#define SPAN_ALL ((struct span){0, UINT64_MAX, false})

/* Those of the span that there are. */
void tree_visit(struct tree tree, struct span span, tree_visitor *visit, void *context);

/* Returns whether the key is new. */
bool tree_put(struct tree tree, struct slice key, struct slice value);

/* Returns whether it was there. */
bool tree_remove(struct tree tree, struct slice key);

/* What becomes of the entries that go wholesale. */
struct disposal {
    enum key_type type; /* whose garbage they are, and which part of it */
    uint8_t part;
    tree_visitor *visit; /* optional: told of each that is destroyed, but must not use its tree */
    void *context;
};

/* Takes as little time whatever their number: all but a few become garbage. */
void tree_remove_span(struct tree tree, struct span span, const struct disposal *disposal);

/* Makes garbage of it. Its root must not be used again. */
void tree_destroy(struct tree tree, enum key_type type, uint8_t part);

/* For key_methods. `visit` is as in a disposal. */
bool tree_reclaim(struct keyspace *keyspace, struct garbage garbage, uint64_t work,
                  tree_visitor *visit, void *context);

/* Estimates its size in bytes from one leaf. */
uint64_t tree_measure(struct tree tree);
