#include "server/store/types/string.h"

#include "server/store/disk/store_space.h"
#include "server/store/keys/item.h"
#include "server/store/keys/pages.h"

static bool is_paged(const struct key_record *record)
{
    return record->length > KEY_MAX_STATE_SIZE;
}

struct slice string_get(struct key *key)
{
    return is_paged(&key->record) ? string_read(key, 0, key->record.length)
                                  : (struct slice){key->record.state, key->record.state_size};
}

struct slice string_read(struct key *key, size_t offset, size_t size)
{
    const struct key_record *record = &key->record;
    struct buffer *out = &key->keyspace->value;
    out->size = 0;
    if (is_paged(record)) {
        pages_read(key->keyspace->records, record->id, offset, size, out);
    } else {
        memset(buffer_extend(out, size), 0, size);
        if (offset < record->state_size)
            memcpy(out->data, record->state + offset, MIN(size, record->state_size - offset));
    }
    return buffer_slice(out);
}

void string_set(struct key *key, struct slice value, int64_t expires_ms)
{
    if (key->record.type != TYPE_STRING || is_paged(&key->record) ||
        key->record.length > value.size)
        key_delete(key);
    string_extend(key, value.size);
    string_write(key, 0, value);
    key_set_expiry(key, expires_ms);
}

void string_extend(struct key *key, size_t length)
{
    struct key_record *record = &key->record;
    if (!key_exists(key))
        key_create(key, TYPE_STRING);
    if (length <= record->length)
        return;
    record->length = length;
    if (is_paged(record)) {
        pages_write(key->keyspace->records, record->id, 0,
                    (struct slice){record->state, record->state_size});
        record->state_size = 0;
    } else {
        records_space(key->keyspace->records)->added_size += item_cost(length - record->state_size);
        memset(record->state + record->state_size, 0, length - record->state_size);
        record->state_size = length;
    }
    key_touch(key);
}

void string_write(struct key *key, size_t offset, struct slice bytes)
{
    CHECK(offset + bytes.size <= key->record.length);
    if (is_paged(&key->record))
        pages_write(key->keyspace->records, key->record.id, offset, bytes);
    else
        slice_copy(key->record.state + offset, bytes);
    key_touch(key);
}

static void destroy(struct keyspace *keyspace, const struct key_record *record)
{
    if (is_paged(record))
        garbage_add(keyspace, (struct garbage){TYPE_STRING, .key = record->id});
}

static bool reclaim(struct keyspace *keyspace, struct garbage garbage, uint64_t work)
{
    return pages_reclaim(keyspace->records, garbage.key, work - keyspace->nodes.work);
}

static uint64_t measure(struct key *key)
{
    return key->record.length;
}

const struct key_methods string_methods = {"string", destroy, reclaim, measure, NULL, NULL};
