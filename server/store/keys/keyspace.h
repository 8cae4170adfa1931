/* Redis's keys, on disk. What a key holds is its type's business.
 *
 * Keys are used between keyspace_begin() and keyspace_commit(), on one thread. Results count only
 * if the commit succeeds: after a fault of the disk they may be wrong, and the commit then fails.
 *
 * A key that is found to have expired is deleted there and then. So it stays gone, whatever the
 * clock of a later leader says.
 *
 *     id  'e', 3 zero bytes, u64 from 1; or what version 1 had, see migration.h */
#pragma once

#include "server/store/keys/garbage.h"
#include "server/store/keys/node_cache.h"
#include "server/store/keys/summary.h"

/* Each holds up to 20 KiB. */
#define KEYSPACE_OPEN_KEYS 1024

/* A key while a transaction works on it. It need not exist. */
struct key {
    struct keyspace *keyspace;
    struct key_name name;
    struct key_record record;
    bool is_changed;
    uint64_t savepoint; /* the last that has seen it */
    void *contents;     /* its type's: what it holds in memory for now, or NULL */
    char name_bytes[];
};

/* What the keyspace needs of each type. */
struct key_methods {
    const char *name;
    /* Makes garbage of the elements. */
    void (*destroy)(struct keyspace *keyspace, const struct key_record *record);
    /* Deletes such garbage until keyspace_work() reaches `work`. Returns true if that was all. */
    bool (*reclaim)(struct keyspace *keyspace, struct garbage garbage, uint64_t work);
    /* Estimates the bytes that the elements take, from a few of them. */
    uint64_t (*measure)(struct key *key);
    /* For a type that uses `contents`: frees them, having written them if `should_save`. */
    void (*release)(struct key *key, bool should_save);
    void *(*copy)(const struct key *key); /* of those */
};

/* The table is in types/types.c. */
const struct key_methods *key_methods_of(enum key_type type);

struct keyspace {
    struct records *records;
    struct keyspace_summary summary;
    bool is_summary_changed;
    bool is_summary_stale;
    int64_t now_ms;         /* since 1970; its user sets it, but never while a key is open */
    int64_t next_expiry_ms; /* no key's is earlier */
    uint64_t change_count;  /* goes up with each change that a command makes */

    /* Optional. Told of each key that may have something for a blocked client, and with NULL that
     * any may. */
    void (*on_ready)(void *context, const struct key_name *name);
    void *context;

    struct crypto_hasher *hasher;
    struct hash_key hash_key;
    uint64_t random_count;
    struct map by_name;
    struct key **open; /* in order of first use, which no hash key affects */
    size_t open_count;
    size_t open_capacity;
    struct node_cache nodes;
    struct savepoint *savepoint;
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
    keyspace->next_expiry_ms = 0;
}

void keyspace_set_identity(struct keyspace *keyspace, struct store_identity identity);

/* As of the last commit. */
uint64_t keyspace_count(const struct keyspace *keyspace);

/* A measure of the time spent so far, in which reading a record counts as one. */
static inline uint64_t keyspace_work(const struct keyspace *keyspace)
{
    return records_work(keyspace->records) + keyspace->nodes.work;
}

/* For time that was spent on something else; a microsecond is about one. */
static inline void keyspace_add_work(struct keyspace *keyspace, uint64_t work)
{
    keyspace->nodes.work += work;
}

/* Valid until keyspace_settle(), keyspace_close_keys() or the commit. */
struct key *keyspace_find(struct keyspace *keyspace, struct key_name name);

/* Lets go of the open keys and nodes if they are many. Call it between commands, and between the
 * keys of one that takes any number. */
void keyspace_settle(struct keyspace *keyspace);

/* Writes them, which brings the indexes and the summary's counts up to date. */
void keyspace_close_keys(struct keyspace *keyspace);

/* The first place of the database's present generation. */
static inline struct record_key keyspace_first_place(const struct keyspace *keyspace,
                                                     unsigned database)
{
    return key_place_first(database, keyspace->summary.databases[database].generation);
}

/* Whether it is not one that has been flushed. */
static inline bool keyspace_has_place(const struct keyspace *keyspace, struct record_key place)
{
    return key_place_generation(place) ==
           keyspace->summary.databases[key_place_database(place)].generation;
}

/* One that has never been given before, and is above 15. */
uint64_t keyspace_new_number(struct keyspace *keyspace);

/* One under which there are no records. */
static inline struct record_key keyspace_new_id(struct keyspace *keyspace)
{
    return record_key_of('e', keyspace_new_number(keyspace), 0);
}

/* From 0 up to, and without, `bound`. */
uint64_t keyspace_random(struct keyspace *keyspace, uint64_t bound);

static inline bool key_exists(const struct key *key)
{
    return key->record.type != TYPE_NONE;
}

/* It must not exist. Unless it is a stream or a string, the caller gives it an element before the
 * command ends. With no type it still does not exist, and the caller gives it an expiry. */
void key_create(struct key *key, enum key_type type);

/* Notes that its record must be saved, and accounts for the pages that a change rewrites. */
void key_mark(struct key *key);

/* Likewise, for a change that WATCH notices. */
void key_touch(struct key *key);

/* It has gained something, or has gone. */
void key_signal(struct key *key);

/* Zero for never. */
void key_set_expiry(struct key *key, int64_t expires_ms);

/* Writes what its type holds in memory. */
void key_save_contents(struct key *key);

/* Takes as little time whatever its size: the elements of a large one are reclaimed later. */
void key_delete(struct key *key);

/* For a key whose last element has gone. */
void key_forget(struct key *key);

/* `from` must exist, and be another key than `to`. */
void key_rename(struct key *from, struct key *to);

/* For savepoint.h. The first lets go of the open keys without writing them. The others take over a
 * copy of one. */
void keyspace_discard_keys(struct keyspace *keyspace);
void key_reopen(struct key *key);
void key_discard(struct key *key);
