#include "server/queue/store/store_format.h"

#include <errno.h>
#include <xxhash.h>

#include "common/codec.h"

#define VERSION_KEY SLICE("fanbus")

int store_format_errno(int result)
{
    switch (result) {
    case MDB_MAP_FULL:
    case MDB_TXN_FULL:
        return -ENOSPC;
    case MDB_PANIC:
        return -ENOTRECOVERABLE;
    default:
        return result >= 0 ? -result : -EBADMSG;
    }
}

static uint64_t checksum(struct slice key, struct slice value)
{
    return XXH3_64bits_withSeed(value.data, value.size, XXH3_64bits(key.data, key.size));
}

int store_format_put(MDB_cursor *cursor, struct slice key, struct slice value)
{
    MDB_val lmdb_key = lmdb_value(key);
    MDB_val stored = {.mv_size = value.size + STORE_CHECKSUM_SIZE};
    int result = mdb_cursor_put(cursor, &lmdb_key, &stored, MDB_RESERVE);
    if (result != 0)
        return result;
    uint64_t sum = htole64(checksum(key, value));
    memcpy(mempcpy(stored.mv_data, value.data, value.size), &sum, sizeof(sum));
    return 0;
}

int store_format_put_version(MDB_cursor *cursor)
{
    uint32_t version = htole32(STORE_VERSION);
    return store_format_put(cursor, VERSION_KEY, (struct slice){(char *)&version, sizeof(version)});
}

uint32_t store_format_version(MDB_cursor *cursor)
{
    MDB_val key = lmdb_value(VERSION_KEY);
    MDB_val stored;
    if (mdb_cursor_get(cursor, &key, &stored, MDB_SET) != 0)
        return 0;
    return decode_u32(&(struct decoder){.rest = lmdb_slice(stored)});
}

bool store_format_verify(MDB_val key, MDB_val stored)
{
    size_t size = stored.mv_size - STORE_CHECKSUM_SIZE;
    if (stored.mv_size < STORE_CHECKSUM_SIZE || size > STORE_MAX_VALUE_SIZE)
        return false;
    struct decoder in = {.rest = lmdb_slice(stored)};
    struct slice value = decode_raw(&in, size);
    return decode_u64(&in) == checksum(lmdb_slice(key), value);
}

int store_format_begin(MDB_env *environment, unsigned flags, MDB_cursor **cursor)
{
    MDB_txn *transaction;
    MDB_dbi records;
    int result = mdb_txn_begin(environment, NULL, flags, &transaction);
    if (result != 0)
        return result;
    result = mdb_dbi_open(transaction, NULL, 0, &records);
    if (result == 0)
        result = mdb_cursor_open(transaction, records, cursor);
    if (result != 0)
        mdb_txn_abort(transaction);
    return result;
}
