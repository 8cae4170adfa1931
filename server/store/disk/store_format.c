#include "server/store/disk/store_format.h"

#include <errno.h>
#include <xxhash.h>

#include "common/codec.h"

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

int store_format_put_label(MDB_cursor *cursor, uint64_t generation, struct slice position)
{
    struct buffer label = {0};
    encode_u32(&label, STORE_VERSION);
    encode_u64(&label, generation);
    buffer_append(&label, position);
    int result = store_format_put(cursor, STORE_LABEL_KEY, buffer_slice(&label));
    buffer_fini(&label);
    return result;
}

struct store_label store_format_get_label(MDB_cursor *cursor)
{
    struct store_label label = {0};
    MDB_val key = lmdb_value(STORE_LABEL_KEY);
    MDB_val stored;
    if (mdb_cursor_get(cursor, &key, &stored, MDB_SET) != 0)
        return label;
    struct decoder in = {.rest = store_format_value(stored)};
    label.version = decode_u32(&in);
    label.generation = decode_u64(&in);
    label.position = in.rest;
    return label;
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
