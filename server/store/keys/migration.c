#include "server/store/keys/migration.h"

#include <errno.h>

#include "server/store/disk/store_space.h"
#include "server/store/keys/item.h"

#define LISTS_PER_COMMIT 10000

static void convert(struct keyspace *keyspace, struct record_key header)
{
    struct records *records = keyspace->records;
    struct decoder in = {.rest = SLICE("")};
    records_get(records, record_key_slice(&header), &in.rest);
    uint64_t length = decode_u64(&in);
    struct key_name name = {.database = (uint8_t)header.prefix[1]};
    if (!item_is_at(in.rest) || name.database >= KEY_DATABASE_COUNT ||
        item_value_size(in.rest) > KEY_MAX_NAME_SIZE) {
        records_fail(records, -EBADMSG);
        return;
    }
    keyspace->item.size = 0;
    buffer_append(&keyspace->item, in.rest);
    name.bytes = item_read(records, buffer_slice(&keyspace->item), &keyspace->value);

    struct key *key = keyspace_find(keyspace, name);
    key_create(key, TYPE_LIST);
    key->record.id = header;
    key->record.length = length;
    item_destroy(records, buffer_slice(&keyspace->item));
    records_delete(records, record_key_slice(&header));
    keyspace_settle(keyspace);
}

/* Moves `next` past the lists that it has done. Returns false after the last. */
static bool convert_some(struct keyspace *keyspace, struct record_key *next)
{
    for (size_t i = 0; i < LISTS_PER_COMMIT; i++) {
        if (!record_key_seek(keyspace->records, next, 1, SEEK_FORWARD, NULL))
            return false;
        if (record_key_number(next) == 0)
            convert(keyspace, *next);
        *next = record_key_at(*next, UINT64_MAX);
        if (store_space_is_tight(records_space(keyspace->records)))
            break;
    }
    return true;
}

int migration_run(struct keyspace *keyspace)
{
    struct record_key next = {.prefix = "l"};
    int result = 0;
    for (bool has_more = true; has_more && result == 0;) {
        keyspace_begin(keyspace);
        has_more = keyspace->summary.identity.id == 0 && convert_some(keyspace, &next);
        result = keyspace_commit(keyspace);
    }
    return result;
}
