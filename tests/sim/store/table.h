/* Records in key order, in memory. A zeroed table is empty. */
#pragma once

#include "server/store/disk/change.h"

struct table {
    struct row **rows; /* shared between copies */
    size_t count;
    size_t capacity;
    uint64_t digest; /* equal for equal contents */
};

void table_fini(struct table *table);
void table_assign(struct table *table, const struct table *from);

/* The place of the first record whose key is not below `key`. */
size_t table_seek(const struct table *table, struct slice key);

/* As the change that puts it. Beyond the last, `is_put` is false. */
struct change table_at(const struct table *table, size_t place);

/* Returns false for the deletion of a record that is not there. */
bool table_apply(struct table *table, struct change change);
