/* Finds what is stored about a key, by its name.
 *
 *     prefix         'k', u8 database, the first 6 bytes of the name's SHA-256, u32 twin
 *     head    key    the prefix, u64 0
 *             value  u8 type, the 12 bytes of its id, u64 length, u32 size of the name, the first
 *                    1,024 bytes of the name
 *     tail    key    the prefix, u64 1
 *             value  the rest of the name, if there is more
 *
 * The id is the prefix of the records that hold the key's elements. The twin, from 0, tells apart
 * names with the same digest. The digest is cryptographic so that nobody can make many twins, and
 * short so that a scan's cursor is exact in JavaScript's numbers. */
#pragma once

#include "common/hash.h"
#include "server/store/keys/record_key.h"

#define KEY_DATABASE_COUNT 16
#define KEY_MAX_NAME_SIZE (4 * KIB)

/* Callers keep both within the limits above. */
struct key_name {
    unsigned database;
    struct slice bytes;
};

/* These numbers are stored. */
enum key_type {
    TYPE_NONE = 0,
    TYPE_LIST = 1,
    TYPE_COUNT,
};

struct key_record {
    enum key_type type;
    struct record_key id;
    uint64_t length; /* in elements */
    struct record_key place;
    bool is_stored;
};

static inline uint64_t key_name_hash(const struct hash_key *key, struct key_name name)
{
    return hash_bytes(key, name.bytes) + name.database;
}

static inline bool key_name_equal(struct key_name a, struct key_name b)
{
    return a.database == b.database && slice_equal(a.bytes, b.bytes);
}

/* Its type is TYPE_NONE if there is no such key. */
struct key_record key_record_find(struct records *records, struct key_name name);

/* Writes a record that was found under this name, or with TYPE_NONE deletes it. */
void key_record_save(struct records *records, struct key_name name, struct key_record *record);

/* Both are valid during the call, which must not use the store. */
typedef void key_visitor(void *context, struct key_name name, const struct key_record *record);

/* Visits about `count` keys from `cursor` on, and returns the cursor to go on from. A scan starts
 * and ends at 0, and visits once each key that exists throughout. Cursors are below 2^48. */
uint64_t key_record_scan(struct records *records, unsigned database, uint64_t cursor, size_t count,
                         key_visitor *visit, void *context);
