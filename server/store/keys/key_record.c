#include "server/store/keys/key_record.h"

#include <errno.h>

#include "common/codec.h"
#include "common/crypto.h"

#define DIGEST_OFFSET 2
#define DIGEST_SIZE 6
#define TWIN_OFFSET (DIGEST_OFFSET + DIGEST_SIZE)
#define TWIN_SIZE 4
#define HEAD_NAME_SIZE KIB
#define TAIL_NUMBER 1

_Static_assert(KEY_MAX_NAME_SIZE - HEAD_NAME_SIZE <= STORE_MAX_VALUE_SIZE, "a tail fits a record");

static struct record_key first_place(unsigned database, uint64_t digest)
{
    struct record_key key = {.prefix = {'k', (char)database}};
    big_endian_write(key.prefix + DIGEST_OFFSET, DIGEST_SIZE, digest);
    return key;
}

static struct record_key past(struct record_key place)
{
    return record_key_at(place, UINT64_MAX);
}

/* Reads the next key from `from` on that shares `prefix_size` bytes with it. Its name may lie in
 * `scratch`. */
static bool read_next(struct records *records, struct record_key from, size_t prefix_size,
                      struct key_record *record, struct slice *name, struct buffer *scratch)
{
    struct decoder in = {0};
    if (!record_key_seek(records, &from, prefix_size, SEEK_FORWARD, NULL) ||
        !records_get(records, record_key_slice(&from), &in.rest))
        return false;
    *record = (struct key_record){.type = decode_u8(&in), .place = from, .is_stored = true};
    slice_copy(record->id.prefix, decode_raw(&in, RECORD_PREFIX_SIZE));
    record->length = decode_u64(&in);
    size_t name_size = decode_u32(&in);
    *name = in.rest;

    struct record_key tail_key = record_key_at(from, TAIL_NUMBER);
    struct slice tail;
    if (name_size > name->size && records_get(records, record_key_slice(&tail_key), &tail)) {
        scratch->size = 0;
        buffer_append(scratch, *name);
        buffer_append(scratch, tail);
        *name = buffer_slice(scratch);
    }
    if (!in.failed && name->size == name_size && record->type != TYPE_NONE &&
        record->type < TYPE_COUNT && record_key_number(&from) == 0)
        return true;
    records_fail(records, -EBADMSG);
    return false;
}

struct key_record key_record_find(struct records *records, struct key_name name)
{
    struct crypto_digest digest = crypto_sha256(name.bytes);
    struct record_key first =
        first_place(name.database, big_endian_read(digest.bytes, DIGEST_SIZE));
    struct buffer scratch = {0};
    struct key_record record;
    struct slice found;
    bool is_found = false;
    for (struct record_key from = first;
         !is_found && read_next(records, from, TWIN_OFFSET, &record, &found, &scratch);
         from = past(record.place))
        is_found = slice_equal(found, name.bytes);
    buffer_fini(&scratch);
    return is_found ? record : (struct key_record){.place = first};
}

static void take_free_twin(struct records *records, struct record_key *place)
{
    struct slice taken;
    uint32_t twin = 0;
    do
        big_endian_write(place->prefix + TWIN_OFFSET, TWIN_SIZE, twin++);
    while (records_get(records, record_key_slice(place), &taken));
}

static void put_head(struct records *records, const struct key_record *record, size_t name_size,
                     struct slice name_start)
{
    struct buffer value = {0};
    encode_u8(&value, (uint8_t)record->type);
    buffer_append(&value, (struct slice){record->id.prefix, RECORD_PREFIX_SIZE});
    encode_u64(&value, record->length);
    encode_u32(&value, (uint32_t)name_size);
    buffer_append(&value, name_start);
    records_put(records, record_key_slice(&record->place), buffer_slice(&value));
    buffer_fini(&value);
}

void key_record_save(struct records *records, struct key_name name, struct key_record *record)
{
    struct slice tail = name.bytes;
    struct slice start = slice_take(&tail, MIN(tail.size, HEAD_NAME_SIZE));
    bool exists = record->type != TYPE_NONE;
    if (exists && !record->is_stored)
        take_free_twin(records, &record->place);
    if (exists)
        put_head(records, record, name.bytes.size, start);
    else if (record->is_stored)
        records_delete(records, record_key_slice(&record->place));

    struct record_key tail_key = record_key_at(record->place, TAIL_NUMBER);
    if (tail.size > 0 && exists && !record->is_stored)
        records_put(records, record_key_slice(&tail_key), tail);
    else if (tail.size > 0 && !exists && record->is_stored)
        records_delete(records, record_key_slice(&tail_key));
    record->is_stored = exists;
}

uint64_t key_record_scan(struct records *records, unsigned database, uint64_t cursor, size_t count,
                         key_visitor *visit, void *context)
{
    if (cursor >> 8 * DIGEST_SIZE != 0)
        return 0;
    struct buffer scratch = {0};
    struct key_record record;
    struct key_name name = {.database = database};
    uint64_t next_cursor = 0;
    size_t visited = 0;
    for (struct record_key from = first_place(database, cursor);
         read_next(records, from, DIGEST_OFFSET, &record, &name.bytes, &scratch);
         from = past(record.place)) {
        /* The cursor is a digest, so it cannot stop between twins. */
        uint64_t digest = big_endian_read(record.place.prefix + DIGEST_OFFSET, DIGEST_SIZE);
        if (visited++ >= MAX(count, 1) && digest != cursor) {
            next_cursor = digest;
            break;
        }
        cursor = digest;
        visit(context, name, &record);
    }
    buffer_fini(&scratch);
    return next_cursor;
}
