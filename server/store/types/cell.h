/* A key and a value of any size, in a form that fits twice in a node.
 *
 *     cell       u16 size of the key's part, plus 0x4000 if the key is long and 0x8000 if the value
 *                is; the key's part; the value's part
 *     a part     the bytes. For a long key, its first 256 and a reference; for a long value, a
 *                reference
 *     reference  u64 the number of an id whose pages hold all the bytes, u32 their size */
#pragma once

#include "server/store/keys/keyspace.h"

struct cell_buffer {
    char bytes[NODE_MAX_CELL_SIZE];
};

/* Stores what is long, and returns the cell, which lies in `out`. */
struct slice cell_create(struct keyspace *keyspace, struct slice key, struct slice value,
                         struct cell_buffer *out);

/* Makes garbage of what is long. */
void cell_destroy(struct keyspace *keyspace, struct slice cell);

/* As slice_compare(), of its key with `key`. */
int cell_compare(struct keyspace *keyspace, struct slice cell, struct slice key);

/* What these two return lies in `cell`, or else in `scratch`. */
struct slice cell_key(struct keyspace *keyspace, struct slice cell, struct buffer *scratch);
struct slice cell_value(struct keyspace *keyspace, struct slice cell, struct buffer *scratch);

/* Whether its value is short, and is `value`. */
bool cell_holds(struct slice cell, struct slice value);

/* With what is long. */
size_t cell_full_size(struct slice cell);
