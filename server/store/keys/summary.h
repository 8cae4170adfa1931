/* What the store knows of itself as a whole.
 *
 *     summary  key    "summary"
 *              value  the store's identity (u64 id, u64 founded, u8 is recovered), u64 the last
 *                     number given to an id or a node, and for each database u16 its generation
 *                     and the three u64 of its counts */
#pragma once

#include "server/store/identity.h"
#include "server/store/keys/key_record.h"

struct database_summary {
    uint16_t generation;
    uint64_t keys;
    uint64_t expiring_keys;
    uint64_t expiry_sum_s;
};

struct keyspace_summary {
    struct store_identity identity; /* zeroed until it is given one */
    uint64_t last_number;
    struct database_summary databases[KEY_DATABASE_COUNT];
};

void summary_load(struct keyspace_summary *summary, struct records *records);
void summary_save(const struct keyspace_summary *summary, struct records *records);

/* Returns whether the counts have changed. */
bool summary_count_key(struct database_summary *database, struct key_traits before,
                       struct key_traits after);

/* Of the keys that expire, to within a second. */
uint64_t summary_average_ttl_ms(const struct database_summary *database, int64_t now_ms);
