#include "server/store/keys/key_record.h"

#include <errno.h>

#include "common/codec.h"
#include "server/store/keys/key_index.h"

#define GENERATION_OFFSET 2
#define DIGEST_OFFSET (GENERATION_OFFSET + sizeof(uint16_t))
#define DIGEST_SIZE 6
#define TWIN_OFFSET (DIGEST_OFFSET + DIGEST_SIZE)
#define HEAD_NAME_SIZE KIB
#define MAX_HEAD_SIZE (64 + KEY_MAX_STATE_SIZE + HEAD_NAME_SIZE)
#define TAIL_NUMBER 1

_Static_assert(KEY_MAX_NAME_SIZE - HEAD_NAME_SIZE <= STORE_MAX_VALUE_SIZE, "a tail fits a record");

struct record_key key_place_first(unsigned database, uint16_t generation)
{
    struct record_key place = {.prefix = {'k', (char)database}};
    big_endian_write(place.prefix + GENERATION_OFFSET, sizeof(generation), generation);
    return place;
}

unsigned key_place_database(struct record_key place)
{
    return (uint8_t)place.prefix[1] % KEY_DATABASE_COUNT;
}

uint16_t key_place_generation(struct record_key place)
{
    return (uint16_t)big_endian_read(place.prefix + GENERATION_OFFSET, sizeof(uint16_t));
}

static struct record_key with_digest(struct record_key first, uint64_t digest)
{
    big_endian_write(first.prefix + DIGEST_OFFSET, DIGEST_SIZE, digest);
    return first;
}

static struct record_key past(struct record_key place)
{
    return record_key_at(place, UINT64_MAX);
}

static void decode_head(struct decoder *in, struct key_record *record)
{
    record->type = decode_u8(in);
    record->id = (struct record_key){0};
    slice_copy(record->id.prefix, decode_raw(in, RECORD_PREFIX_SIZE));
    record->length = decode_u64(in);
    record->version = decode_u64(in);
    record->expires_ms = (int64_t)decode_u64(in);
    struct slice state = decode_raw(in, decode_u8(in));
    record->state_size = MIN(state.size, KEY_MAX_STATE_SIZE);
    memcpy(record->state, state.data, record->state_size);
    record->stored = (struct key_traits){record->type, record->expires_ms};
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
    decode_head(&in, record);
    record->place = from;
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
    if (!in.failed && name->size == name_size && name_size <= KEY_MAX_NAME_SIZE &&
        key_record_is_stored(record) && record->type < TYPE_COUNT && record_key_number(&from) == 0)
        return true;
    records_fail(records, -EBADMSG);
    return false;
}

void key_record_find(struct records *records, struct crypto_hasher *hasher, struct record_key first,
                     struct slice name, struct key_record *record)
{
    struct crypto_digest digest = crypto_hasher_sha256(hasher, name);
    first = with_digest(first, big_endian_read(digest.bytes, DIGEST_SIZE));
    struct buffer scratch = {0};
    struct slice found;
    bool is_found = false;
    for (struct record_key from = first;
         !is_found && read_next(records, from, TWIN_OFFSET, record, &found, &scratch);
         from = past(record->place))
        is_found = slice_equal(found, name);
    buffer_fini(&scratch);
    if (!is_found)
        *record = (struct key_record){.place = first};
}

bool key_record_next(struct records *records, struct record_key from, struct key_record *record,
                     struct buffer *name)
{
    struct slice found;
    name->size = 0;
    if (!read_next(records, from, DIGEST_OFFSET, record, &found, name))
        return false;
    if (name->size == 0)
        buffer_append(name, found);
    return true;
}

static void take_free_twin(struct records *records, struct record_key *place)
{
    struct slice taken;
    uint16_t twin = 0;
    do
        big_endian_write(place->prefix + TWIN_OFFSET, sizeof(twin), twin++);
    while (records_get(records, record_key_slice(place), &taken));
}

static void put_head(struct records *records, const struct key_record *record, size_t name_size,
                     struct slice name_start)
{
    char head[MAX_HEAD_SIZE];
    char *at = put_integer(head, record->type, sizeof(uint8_t));
    at = mempcpy(at, record->id.prefix, RECORD_PREFIX_SIZE);
    at = put_integer(at, record->length, sizeof(uint64_t));
    at = put_integer(at, record->version, sizeof(uint64_t));
    at = put_integer(at, (uint64_t)record->expires_ms, sizeof(uint64_t));
    at = put_integer(at, record->state_size, sizeof(uint8_t));
    at = mempcpy(at, record->state, record->state_size);
    at = slice_copy(put_integer(at, name_size, sizeof(uint32_t)), name_start);
    records_put(records, record_key_slice(&record->place),
                (struct slice){head, (size_t)(at - head)});
}

void key_record_save(struct records *records, struct slice name, struct key_record *record)
{
    struct slice tail = name;
    struct slice start = slice_take(&tail, MIN(tail.size, HEAD_NAME_SIZE));
    struct key_traits before = record->stored;
    bool was_stored = key_record_is_stored(record);
    record->stored = (struct key_traits){record->type, record->expires_ms};
    bool is_stored = key_record_is_stored(record);
    if (is_stored && !was_stored)
        take_free_twin(records, &record->place);
    if (is_stored)
        put_head(records, record, name.size, start);
    else if (was_stored)
        records_delete(records, record_key_slice(&record->place));

    struct record_key tail_key = record_key_at(record->place, TAIL_NUMBER);
    if (tail.size > 0 && is_stored && !was_stored)
        records_put(records, record_key_slice(&tail_key), tail);
    else if (tail.size > 0 && !is_stored && was_stored)
        records_delete(records, record_key_slice(&tail_key));
    key_index_update(records, record->place, before, record->stored);
}

uint64_t key_record_scan(struct records *records, struct record_key first, uint64_t cursor,
                         size_t count, key_visitor *visit, void *context)
{
    if (cursor >> 8 * DIGEST_SIZE != 0)
        return 0;
    struct buffer scratch = {0};
    struct key_record record;
    struct slice name;
    uint64_t next_cursor = 0;
    size_t visited = 0;
    for (struct record_key from = with_digest(first, cursor);
         read_next(records, from, DIGEST_OFFSET, &record, &name, &scratch);
         from = past(record.place)) {
        /* The cursor is a digest, so it cannot stop between twins. */
        uint64_t digest = big_endian_read(record.place.prefix + DIGEST_OFFSET, DIGEST_SIZE);
        if (visited++ >= MAX(count, 1) && digest != cursor) {
            next_cursor = digest;
            break;
        }
        cursor = digest;
        if (!visit(context, name, &record))
            break;
    }
    buffer_fini(&scratch);
    return next_cursor;
}
