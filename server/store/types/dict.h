/* A tree as a map with no order of its own, which a scan's cursor can find its way back into. It is
 * all of a hash or a set, and half of a sorted set.
 *
 *     entry  key    the low 6 bytes of the field's XXH3-64, the field
 *            value  the field's */
#pragma once

#include "server/store/types/tree.h"

/* The root of a hash's or a set's. */
#define DICT_ROOT 0

extern const struct key_methods hash_methods, set_methods;

/* These four are as the tree's own. The visitor is given fields. */
bool dict_get(struct tree tree, struct slice field, struct slice *value);
bool dict_put(struct tree tree, struct slice field, struct slice value);
bool dict_remove(struct tree tree, struct slice field);
void dict_visit(struct tree tree, struct span span, tree_visitor *visit, void *context);

/* As key_record_scan(). */
uint64_t dict_scan(struct tree tree, uint64_t cursor, size_t count, tree_visitor *visit,
                   void *context);

/* These two also keep the key of a hash or a set, which they make and delete. */
bool dict_key_put(struct key *key, enum key_type type, struct slice field, struct slice value);
bool dict_key_remove(struct key *key, struct slice field);
