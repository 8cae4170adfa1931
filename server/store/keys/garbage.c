#include "server/store/keys/garbage.h"

#include <errno.h>

#include "server/store/disk/store_space.h"
#include "server/store/keys/keyspace.h"

/* In the units of keyspace_work(). */
#define AT_ONCE_WORK 32
#define SLICE_REWRITE_COST (256 * KIB)

struct garbage_key {
    char tag;
    uint8_t type;
    uint8_t part;
    char id[RECORD_PREFIX_SIZE];
    uint8_t level;
    char number[sizeof(uint64_t)];
};

static struct slice slice_of_key(const struct garbage_key *key)
{
    return (struct slice){(const char *)key, sizeof(*key)};
}

static bool reclaim_database(struct keyspace *keyspace, struct record_key first, uint64_t work)
{
    struct key_record record;
    struct buffer name = {0};
    bool has_more;
    while ((has_more = key_record_next(keyspace->records, first, &record, &name)) &&
           keyspace_work(keyspace) < work) {
        if (record.type != TYPE_NONE)
            key_methods_of(record.type)->destroy(keyspace, &record);
        record.type = TYPE_NONE;
        record.expires_ms = 0;
        key_record_save(keyspace->records, buffer_slice(&name), &record);
    }
    buffer_fini(&name);
    return !has_more;
}

void garbage_add(struct keyspace *keyspace, struct garbage garbage)
{
    uint64_t work = keyspace_work(keyspace) + AT_ONCE_WORK;
    if (!key_methods_of(garbage.type)->reclaim(keyspace, garbage, work))
        garbage_defer(keyspace, garbage);
}

void garbage_defer(struct keyspace *keyspace, struct garbage garbage)
{
    struct garbage_key key = {'g', (uint8_t)garbage.type, garbage.part, .level = garbage.level};
    memcpy(key.id, garbage.key.prefix, sizeof(key.id));
    memcpy(key.number, garbage.key.number, sizeof(key.number));
    records_put(keyspace->records, slice_of_key(&key), SLICE(""));
}

static bool find_first(struct records *records, struct garbage_key *key)
{
    struct found_record found;
    if (!records_seek(records, SLICE("g"), 1, SEEK_FORWARD, &found))
        return false;
    if (found.key.size == sizeof(*key))
        memcpy(key, found.key.data, sizeof(*key));
    if (found.key.size == sizeof(*key) && key->type < TYPE_COUNT)
        return true;
    records_fail(records, -EBADMSG);
    return false;
}

static bool reclaim(struct keyspace *keyspace, const struct garbage_key *key, uint64_t work)
{
    struct garbage garbage = {key->type, .part = key->part, .level = key->level};
    memcpy(garbage.key.prefix, key->id, sizeof(key->id));
    memcpy(garbage.key.number, key->number, sizeof(key->number));
    return garbage.type == TYPE_NONE
               ? reclaim_database(keyspace, garbage.key, work)
               : key_methods_of(garbage.type)->reclaim(keyspace, garbage, work);
}

bool garbage_collect(struct keyspace *keyspace, uint64_t work)
{
    struct records *records = keyspace->records;
    struct garbage_key key;
    work += keyspace_work(keyspace);
    for (size_t cost = SLICE_REWRITE_COST; find_first(records, &key); cost = 0) {
        records_space(records)->rewritten_size += cost;
        if (keyspace_work(keyspace) >= work || !reclaim(keyspace, &key, work))
            return true;
        records_delete(records, slice_of_key(&key));
    }
    return false;
}

bool garbage_exists(struct records *records)
{
    struct garbage_key key;
    return find_first(records, &key);
}
