/* How the store lies on disk.
 *
 * The directory holds an LMDB environment: data.mdb, and lock.mdb, which carries no data. All
 * records are in its unnamed database. Every value is followed by an 8-byte checksum: XXH3-64 of
 * the value, seeded with XXH3-64 of the key. Integers are little-endian in values and big-endian in
 * keys. LMDB's own structures have the word size and the byte order of the machine.
 *
 * The record "fanbus" starts with the version of the format, as a u32, and will in every version.
 * The other records of version 1 are described in lists_names.h, lists_chunk.h and lists_item.h. */
#pragma once

#include <lmdb.h>

#include "server/queue/store/store.h"

#define STORE_VERSION 1
#define STORE_DATA_FILE "data.mdb"
#define STORE_LOCK_FILE "lock.mdb"
#define STORE_CHECKSUM_SIZE sizeof(uint64_t)

/* LMDB lists its free pages in a database of its own, by the transaction that freed them: a count,
 * then the page numbers. The two pages that lead the file are in no database. */
#define LMDB_FREE_DATABASE 0
#define LMDB_META_PAGES 2

/* The negative errno for a result of LMDB. Its complaints about the file become -EBADMSG. */
int store_format_errno(int result);

/* These two return a result of LMDB. */
int store_format_put(MDB_cursor *cursor, struct slice key, struct slice value);
int store_format_put_version(MDB_cursor *cursor);

/* Returns 0 if the database has no version. */
uint32_t store_format_version(MDB_cursor *cursor);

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

static inline size_t lmdb_page_count(const MDB_stat *database)
{
    return database->ms_branch_pages + database->ms_leaf_pages + database->ms_overflow_pages;
}
