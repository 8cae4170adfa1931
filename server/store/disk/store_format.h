/* How the store lies on disk.
 *
 * The directory holds an LMDB environment: data.mdb, and lock.mdb, which carries no data. The
 * newest commits may be in a third file; see redo.h. All records are in LMDB's unnamed database.
 * Every value is followed by an 8-byte checksum: XXH3-64 of the value, seeded with XXH3-64 of the
 * key. Integers are little-endian in values and big-endian in keys. LMDB's own structures have the
 * word size and the byte order of the machine.
 *
 * The record "fanbus" is the label. It starts with the version of the format, as a u32, and will in
 * every version. A u64 may follow, the generation, which each LMDB commit draws at random. In a
 * replicated store the rest is its position in the log; see cluster/consensus/configuration.h.
 * The other records of version 2 are described in the headers of keys/, lists/ and types/ and in
 * kept_responses.h, and how version 1 differed in migration.h. */
#pragma once

#include <lmdb.h>

#include "server/store/disk/records.h"

#define STORE_VERSION 2
#define STORE_LABEL_KEY SLICE("fanbus")
#define STORE_DATA_FILE "data.mdb"
#define STORE_LOCK_FILE "lock.mdb"
#define STORE_CHECKSUM_SIZE sizeof(uint64_t)

/* LMDB lists its free pages in a database of its own, by the transaction that freed them: a count,
 * then the page numbers. The two pages that lead the file are in no database. */
#define LMDB_FREE_DATABASE 0
#define LMDB_META_PAGES 2

/* What is missing is 0. */
struct store_label {
    uint32_t version;
    uint64_t generation;
    struct slice position; /* valid for as long as the transaction */
};

/* The negative errno for a result of LMDB. Its complaints about the file become -EBADMSG. */
int store_format_errno(int result);

/* These two return a result of LMDB. */
int store_format_put(MDB_cursor *cursor, struct slice key, struct slice value);
int store_format_put_label(MDB_cursor *cursor, uint64_t generation, struct slice position);

struct store_label store_format_get_label(MDB_cursor *cursor);

/* Whether `stored`, a value with its checksum, is what was written under `key`. */
bool store_format_verify(MDB_val key, MDB_val stored);

/* Begins a transaction with a cursor on the records. Returns a result of LMDB. */
int store_format_begin(MDB_env *environment, unsigned flags, MDB_cursor **cursor);

static inline MDB_val lmdb_value(struct slice bytes)
{
    return (MDB_val){.mv_size = bytes.size, .mv_data = (void *)bytes.data};
}

static inline struct slice lmdb_slice(MDB_val value)
{
    return (struct slice){value.mv_data, value.mv_size};
}

/* Leaves the checksum out. */
static inline struct slice store_format_value(MDB_val stored)
{
    return (struct slice){stored.mv_data,
                          stored.mv_size - MIN(stored.mv_size, STORE_CHECKSUM_SIZE)};
}

static inline size_t lmdb_page_count(const MDB_stat *database)
{
    return database->ms_branch_pages + database->ms_leaf_pages + database->ms_overflow_pages;
}
