/* Redis's keys, on disk. What a key holds is its type's business.
 *
 * Keys are used between keyspace_begin() and keyspace_commit(), on one thread. Results count only
 * if the commit succeeds: after a fault of the disk they may be wrong, and the commit then fails.
 *
 *     summary  key    "summary"
 *              value  the store's identity (u64 id, u64 founded, u8 is recovered), u64 the last id
 *                     given to a key, and for each database u64 the number of its keys
 *     id              'e', 3 zero bytes, u64 from 1; or what version 1 had, see migration.h */
#pragma once

#include "common/map.h"
#include "server/store/identity.h"
#include "server/store/keys/key_record.h"

/* Each holds up to 20 KiB. */
#define KEYSPACE_OPEN_KEYS 1024

/* A key while a transaction works on it. It need not exist. */
struct key {
    struct keyspace *keyspace;
    struct key_name name;
    struct key_record record;
    bool is_changed;
    void *contents; /* its type's: what it holds in memory for now, or NULL */
    char name_bytes[];
};

/* What the keyspace needs of each type. */
struct key_methods {
    const char *name;
    /* Frees the key's `contents`, having written them if `should_save`. */
    void (*release)(struct key *key, bool should_save);
    /* Deletes what lies under `id` until records_work() reaches `work`. Returns true if that was
     * all.
     */
    bool (*reclaim)(struct records *records, struct record_key id, uint64_t work);
};

struct keyspace_summary {
    struct store_identity identity; /* zeroed until it is given one */
    uint64_t last_id;
    uint64_t key_counts[KEY_DATABASE_COUNT];
};

struct keyspace {
    struct records *records;
    struct keyspace_summary summary;
    bool is_summary_changed;
    bool is_summary_stale;
    uint64_t change_count; /* goes up with each change to a key */

    /* Optional. Told of each key that may have something for a blocked client. */
    void (*on_ready)(void *context, struct key_name name);
    void *context;

    struct hash_key hash_key;
    struct map by_name;
    struct key **open; /* in order of first use, which no hash key affects */
    size_t open_count;
    size_t open_capacity;
    struct buffer item; /* scratch space for the types */
    struct buffer value;
};

/* As records_open(), and brings a store of an earlier version up to date. `max_size` may be below
 * what the store holds. */
int keyspace_open(struct keyspace **keyspace, const struct records_options *options,
                  struct buffer *error);

/* Discards a transaction that is still open. Accepts NULL. */
void keyspace_close(struct keyspace *keyspace);

void keyspace_begin(struct keyspace *keyspace);

/* As records_commit(). If nothing changed it writes nothing, unless room is short. */
int keyspace_commit(struct keyspace *keyspace);

/* Its records have been changed behind its back. */
static inline void keyspace_invalidate(struct keyspace *keyspace)
{
    keyspace->is_summary_stale = true;
}

void keyspace_set_identity(struct keyspace *keyspace, struct store_identity identity);

/* As of the last commit. */
uint64_t keyspace_count(const struct keyspace *keyspace);

/* Valid until keyspace_settle(), a scan, or the commit. */
struct key *keyspace_find(struct keyspace *keyspace, struct key_name name);

/* Lets go of the open keys if they are many. Call it between commands, and between the keys of one
 * that takes any number. */
void keyspace_settle(struct keyspace *keyspace);

/* As key_record_scan(). */
uint64_t keyspace_scan(struct keyspace *keyspace, unsigned database, uint64_t cursor, size_t count,
                       key_visitor *visit, void *context);

/* One under which there are no records. */
struct record_key keyspace_new_id(struct keyspace *keyspace);

const struct key_methods *key_methods_of(enum key_type type);

static inline bool key_exists(const struct key *key)
{
    return key->record.type != TYPE_NONE;
}

/* It must not exist. The caller gives it an element before the command ends. */
void key_create(struct key *key, enum key_type type);

/* Notes that its record must be saved, and accounts for the pages that a change rewrites. */
void key_touch(struct key *key);

/* It has gained something. */
void key_signal(struct key *key);

/* Writes what its type holds in memory. */
void key_save_contents(struct key *key);

/* Takes as little time whatever its size: the elements of a large one are reclaimed later. */
void key_delete(struct key *key);

/* For a key whose last element has gone. */
void key_forget(struct key *key);
