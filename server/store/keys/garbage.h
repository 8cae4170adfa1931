/* What has been deleted, trimmed or flushed, and is reclaimed a slice at a time.
 *
 *     garbage  key    'g', u8 type, u8 part, the 12 bytes of an id, u8 level, u64 number
 *              value  nothing
 *
 * With no type it is a generation of a database, and the id is its first place. */
#pragma once

#include "server/store/keys/key_record.h"

/* What freeing a page counts as. Most of that comes later: a commit of LMDB that has freed very
 * many is slow. */
#define GARBAGE_PAGE_WORK 24

struct keyspace;

struct garbage {
    enum key_type type;
    struct record_key key; /* an id, and for a tree the number of its top node */
    uint8_t part;          /* of its type's choice */
    uint8_t level;         /* of that node; the lowest go first, so that little is ever pending */
};

/* What is small goes at once. */
void garbage_add(struct keyspace *keyspace, struct garbage garbage);

/* Even if it is small, it is left for later. */
void garbage_defer(struct keyspace *keyspace, struct garbage garbage);

/* Reclaims for about so much keyspace_work(). Returns whether any garbage is left. */
bool garbage_collect(struct keyspace *keyspace, uint64_t work);

bool garbage_exists(struct records *records);
