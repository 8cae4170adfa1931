/* Finds what is stored about a key, by its name.
 *
 *     place          'k', u8 database, u16 its generation, the first 6 bytes of the name's SHA-256,
 *                    u16 twin
 *     head    key    the place, u64 0
 *             value  u8 type, the 12 bytes of its id, u64 length, u64 version, u64 expiry, u8 size
 *                    of the state, the state, u32 size of the name, the name's first 1,024 bytes
 *     tail    key    the place, u64 1
 *             value  the rest of the name, if there is more
 *
 * The id is the prefix of the records that hold the key's elements. The twin, from 0, tells apart
 * names with the same digest. The digest is cryptographic so that nobody can make many twins, and
 * short so that a scan's cursor is exact in JavaScript's numbers. A flush starts a new generation.
 *
 * A head with no type stands for a key that does not exist, and that a client watches. */
#pragma once

#include "common/crypto.h"
#include "common/hash.h"
#include "server/store/keys/record_key.h"

#define KEY_DATABASE_COUNT 16
#define KEY_MAX_NAME_SIZE (4 * KIB)
#define KEY_MAX_STATE_SIZE ((size_t)240)

/* Callers keep both within the limits above. */
struct key_name {
    unsigned database;
    struct slice bytes;
};

/* These numbers are stored. */
enum key_type {
    TYPE_NONE = 0,
    TYPE_LIST = 1,
    TYPE_STRING = 2,
    TYPE_HASH = 3,
    TYPE_SET = 4,
    TYPE_ZSET = 5,
    TYPE_STREAM = 6,
    TYPE_COUNT,
};

/* What the counts and the indexes know of a key. All zero if it has no record. */
struct key_traits {
    enum key_type type;
    int64_t expires_ms;
};

struct key_record {
    enum key_type type;
    struct record_key id;
    uint64_t length;    /* in elements, or a string's bytes */
    uint64_t version;   /* goes up with each change under this id */
    int64_t expires_ms; /* its last millisecond since 1970; zero for never */
    size_t state_size;
    char state[KEY_MAX_STATE_SIZE]; /* its type's */

    struct record_key place;
    struct key_traits stored;
};

static inline uint64_t key_name_hash(const struct hash_key *key, struct key_name name)
{
    return hash_bytes(key, name.bytes) + name.database;
}

static inline bool key_name_equal(struct key_name a, struct key_name b)
{
    return a.database == b.database && slice_equal(a.bytes, b.bytes);
}

static inline bool key_record_is_stored(const struct key_record *record)
{
    return record->stored.type != TYPE_NONE || record->stored.expires_ms != 0;
}

static inline bool key_record_is_expired(const struct key_record *record, int64_t now_ms)
{
    return record->expires_ms != 0 && record->expires_ms < now_ms;
}

/* The first place of a generation of a database. */
struct record_key key_place_first(unsigned database, uint16_t generation);
unsigned key_place_database(struct record_key place);
uint16_t key_place_generation(struct record_key place);

/* If there is no such key, the record is zeroed but for its place. */
void key_record_find(struct records *records, struct crypto_hasher *hasher, struct record_key first,
                     struct slice name, struct key_record *record);

/* Reads the first key from `from` on, in that generation. Its name is put in `name`. */
bool key_record_next(struct records *records, struct record_key from, struct key_record *record,
                     struct buffer *name);

/* Writes a record that was found under this name, or with no type and no expiry deletes it. */
void key_record_save(struct records *records, struct slice name, struct key_record *record);

/* Both are valid during the call, which must change nothing. Returns whether to go on. */
typedef bool key_visitor(void *context, struct slice name, const struct key_record *record);

/* Visits about `count` records from `cursor` on, and returns the cursor to go on from. A scan
 * starts and ends at 0, and visits once each key that exists throughout. Cursors are below 2^48. */
uint64_t key_record_scan(struct records *records, struct record_key first, uint64_t cursor,
                         size_t count, key_visitor *visit, void *context);
