#include "server/store/kept_responses.h"

#include <errno.h>

#include "server/store/disk/store_space.h"
#include "server/store/keys/item.h"
#include "server/store/keys/record_key.h"

static struct record_key key_of(uint64_t session, uint64_t serial)
{
    return record_key_of('r', session, serial);
}

bool kept_session_exists(struct records *records, uint64_t session)
{
    struct record_key key = key_of(session, 0);
    struct slice value;
    return records_get(records, record_key_slice(&key), &value);
}

void kept_session_put(struct records *records, uint64_t session, uint64_t wall_us)
{
    struct record_key key = key_of(session, 0);
    char value[sizeof(wall_us)];
    put_integer(value, wall_us, sizeof(wall_us));
    records_put(records, record_key_slice(&key), (struct slice){value, sizeof(value)});
}

bool kept_session_next(struct records *records, uint64_t *session, uint64_t *wall_us)
{
    struct record_key key = key_of(*session, UINT64_MAX);
    struct decoder in = {0};
    if (!record_key_seek(records, &key, RECORD_TAG_SIZE, SEEK_FORWARD, &in.rest))
        return false;
    *session = record_key_owner(&key);
    *wall_us = decode_u64(&in);
    return true;
}

void kept_session_delete(struct records *records, uint64_t session)
{
    struct record_key key = key_of(session, 0);
    kept_responses_delete(records, session, 0, UINT64_MAX);
    records_delete(records, record_key_slice(&key));
}

void kept_responses_reserve(struct records *records, size_t size)
{
    struct store_space *space = records_space(records);
    space->added_size += item_cost(size);
    space->borrowed_sizes[0] += item_cost(size);
}

void kept_responses_put(struct records *records, uint64_t session, uint64_t serial,
                        struct slice responses)
{
    struct record_key key = key_of(session, serial);
    struct buffer item = {0};
    records_put(records, record_key_slice(&key), item_create(records, responses, &item));
    buffer_fini(&item);
}

/* Moves `key` on to the session's next responses, and copies their item. */
static bool find_next(struct records *records, struct record_key *key, uint64_t last,
                      struct buffer *item)
{
    struct slice value;
    if (record_key_number(key) >= last)
        return false;
    *key = record_key_at(*key, record_key_number(key) + 1);
    if (!record_key_seek(records, key, RECORD_PREFIX_SIZE, SEEK_FORWARD, NULL) ||
        record_key_number(key) > last || !records_get(records, record_key_slice(key), &value))
        return false;
    item->size = 0;
    buffer_append(item, value);
    if (!item_is_at(value))
        records_fail(records, -EBADMSG);
    return item_is_at(value);
}

bool kept_responses_next(struct records *records, uint64_t session, uint64_t *serial, uint64_t last,
                         struct buffer *out)
{
    struct record_key key = key_of(session, *serial);
    struct buffer item = {0};
    struct buffer scratch = {0};
    bool is_found = find_next(records, &key, last, &item);
    if (is_found) {
        *serial = record_key_number(&key);
        buffer_append(out, item_read(records, buffer_slice(&item), &scratch));
    }
    buffer_fini(&item);
    buffer_fini(&scratch);
    return is_found;
}

void kept_responses_delete(struct records *records, uint64_t session, uint64_t after, uint64_t last)
{
    struct record_key key = key_of(session, after);
    struct buffer item = {0};
    while (find_next(records, &key, last, &item)) {
        item_destroy(records, buffer_slice(&item));
        records_delete(records, record_key_slice(&key));
    }
    buffer_fini(&item);
}
