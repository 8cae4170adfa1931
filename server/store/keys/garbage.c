#include "server/store/keys/garbage.h"

#include <errno.h>

#include "server/store/disk/store_space.h"
#include "server/store/keys/keyspace.h"

/* In the units of records_work(). */
#define AT_ONCE_WORK 32
#define SLICE_WORK 2048
#define SLICE_REWRITE_COST (256 * KIB)

struct garbage_key {
    char tag;
    char type;
    char id[RECORD_PREFIX_SIZE];
};

static struct slice slice_of_key(const struct garbage_key *key)
{
    return (struct slice){(const char *)key, sizeof(*key)};
}

void garbage_add(struct records *records, enum key_type type, struct record_key id)
{
    if (key_methods_of(type)->reclaim(records, id, records_work(records) + AT_ONCE_WORK))
        return;
    struct garbage_key key = {.tag = 'g', .type = (char)type};
    memcpy(key.id, id.prefix, sizeof(key.id));
    records_put(records, slice_of_key(&key), SLICE(""));
}

static bool find_first(struct records *records, struct garbage_key *key)
{
    struct found_record found;
    if (!records_seek(records, SLICE("g"), 1, SEEK_FORWARD, &found))
        return false;
    if (found.key.size == sizeof(*key))
        memcpy(key, found.key.data, sizeof(*key));
    if (found.key.size == sizeof(*key) && key->type > TYPE_NONE && key->type < TYPE_COUNT)
        return true;
    records_fail(records, -EBADMSG);
    return false;
}

bool garbage_collect(struct records *records)
{
    uint64_t work = records_work(records) + SLICE_WORK;
    struct garbage_key key;
    for (size_t cost = SLICE_REWRITE_COST; find_first(records, &key); cost = 0) {
        struct record_key id = {0};
        memcpy(id.prefix, key.id, sizeof(key.id));
        records_space(records)->rewritten_size += cost;
        if (!key_methods_of((enum key_type)key.type)->reclaim(records, id, work))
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
