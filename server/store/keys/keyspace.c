#include "server/store/keys/keyspace.h"

#include "common/codec.h"
#include "common/memory.h"
#include "server/store/disk/store_directory.h"
#include "server/store/disk/store_space.h"
#include "server/store/keys/garbage.h"
#include "server/store/keys/item.h"
#include "server/store/keys/migration.h"
#include "server/store/lists/list.h"

#define SUMMARY_KEY SLICE("summary")
/* The pages from the root down to a key's record and to its elements, and their neighbours. */
#define TOUCH_COST (64 * KIB)
/* A new key's records, and what LMDB adds to them. */
#define NEW_KEY_COST 256

const struct key_methods *key_methods_of(enum key_type type)
{
    static const struct key_methods none = {.name = "none"};
    static const struct key_methods *const by_type[TYPE_COUNT] = {
        [TYPE_NONE] = &none, [TYPE_LIST] = &list_methods};
    return by_type[type];
}

static void load_summary(struct keyspace *keyspace)
{
    struct keyspace_summary *summary = &keyspace->summary;
    struct decoder in = {.rest = SLICE("")};
    records_get(keyspace->records, SUMMARY_KEY, &in.rest);
    summary->identity = store_identity_decode(&in);
    summary->last_id = decode_u64(&in);
    for (size_t i = 0; i < KEY_DATABASE_COUNT; i++)
        summary->key_counts[i] = decode_u64(&in);
    keyspace->is_summary_stale = keyspace->is_summary_changed = false;
}

static void save_summary(struct keyspace *keyspace)
{
    const struct keyspace_summary *summary = &keyspace->summary;
    struct buffer value = {0};
    store_identity_encode(summary->identity, &value);
    encode_u64(&value, summary->last_id);
    for (size_t i = 0; i < KEY_DATABASE_COUNT; i++)
        encode_u64(&value, summary->key_counts[i]);
    records_put(keyspace->records, SUMMARY_KEY, buffer_slice(&value));
    buffer_fini(&value);
    keyspace->is_summary_changed = false;
}

int keyspace_open(struct keyspace **keyspace, const struct records_options *options,
                  struct buffer *error)
{
    struct records *records;
    *keyspace = NULL;
    int result = records_open(&records, options, error);
    if (result < 0)
        return result;
    struct keyspace *opened = NEW(struct keyspace);
    opened->records = records;
    opened->is_summary_stale = true;
    hash_key_init(&opened->hash_key);
    result = store_explain(error, migration_run(opened), "bring the store up to date");
    if (result < 0)
        keyspace_close(opened);
    else
        *keyspace = opened;
    return result;
}

static void save_key(struct key *key)
{
    struct keyspace *keyspace = key->keyspace;
    key_save_contents(key);
    if (!key->is_changed)
        return;
    if (key_exists(key) != key->record.is_stored) {
        keyspace->summary.key_counts[key->name.database] += key_exists(key) ? 1 : UINT64_MAX;
        keyspace->is_summary_changed = true;
    }
    key_record_save(keyspace->records, key->name, &key->record);
}

static void close_keys(struct keyspace *keyspace, bool should_save)
{
    for (size_t i = 0; i < keyspace->open_count; i++) {
        struct key *key = keyspace->open[i];
        if (should_save)
            save_key(key);
        else if (key->contents)
            key_methods_of(key->record.type)->release(key, false);
        free(key);
    }
    keyspace->open_count = 0;
    map_fini(&keyspace->by_name);
}

void keyspace_close(struct keyspace *keyspace)
{
    if (!keyspace)
        return;
    close_keys(keyspace, false);
    records_close(keyspace->records);
    free(keyspace->open);
    buffer_fini(&keyspace->item);
    buffer_fini(&keyspace->value);
    free(keyspace);
}

void keyspace_begin(struct keyspace *keyspace)
{
    records_begin(keyspace->records);
    if (keyspace->is_summary_stale)
        load_summary(keyspace);
}

int keyspace_commit(struct keyspace *keyspace)
{
    close_keys(keyspace, true);
    if (keyspace->is_summary_changed)
        save_summary(keyspace);
    buffer_fini(&keyspace->value);
    int result = records_commit(keyspace->records);
    keyspace->is_summary_stale = result < 0;
    return result;
}

void keyspace_set_identity(struct keyspace *keyspace, struct store_identity identity)
{
    keyspace->summary.identity = identity;
    keyspace->is_summary_changed = true;
}

uint64_t keyspace_count(const struct keyspace *keyspace)
{
    uint64_t count = 0;
    for (size_t i = 0; i < KEY_DATABASE_COUNT; i++)
        count += keyspace->summary.key_counts[i];
    return count;
}

struct key *keyspace_find(struct keyspace *keyspace, struct key_name name)
{
    CHECK(name.database < KEY_DATABASE_COUNT && name.bytes.size <= KEY_MAX_NAME_SIZE);
    uint64_t hash = key_name_hash(&keyspace->hash_key, name);
    struct map *map = &keyspace->by_name;
    for (struct map_slot *slot = map_first(map, hash); slot; slot = map_next(map, slot))
        if (key_name_equal(((struct key *)slot->value.pointer)->name, name))
            return slot->value.pointer;

    struct key *key = memory_new(sizeof(*key) + name.bytes.size);
    *key = (struct key){keyspace, name, key_record_find(keyspace->records, name), false, NULL};
    slice_copy(key->name_bytes, name.bytes);
    key->name.bytes.data = key->name_bytes;
    keyspace->open = memory_grow(keyspace->open, &keyspace->open_capacity, keyspace->open_count + 1,
                                 sizeof(struct key *));
    keyspace->open[keyspace->open_count++] = key;
    map_add(map, hash, (union map_value){.pointer = key});
    return key;
}

void keyspace_settle(struct keyspace *keyspace)
{
    if (keyspace->open_count >= KEYSPACE_OPEN_KEYS)
        close_keys(keyspace, true);
}

uint64_t keyspace_scan(struct keyspace *keyspace, unsigned database, uint64_t cursor, size_t count,
                       key_visitor *visit, void *context)
{
    CHECK(database < KEY_DATABASE_COUNT);
    close_keys(keyspace, true);
    return key_record_scan(keyspace->records, database, cursor, count, visit, context);
}

struct record_key keyspace_new_id(struct keyspace *keyspace)
{
    keyspace->is_summary_changed = true;
    return record_key_of('e', ++keyspace->summary.last_id, 0);
}

void key_create(struct key *key, enum key_type type)
{
    struct keyspace *keyspace = key->keyspace;
    CHECK(!key_exists(key));
    key->record.type = type;
    key->record.id = keyspace_new_id(keyspace);
    if (!key->record.is_stored && !key->is_changed)
        records_space(keyspace->records)->added_size +=
            NEW_KEY_COST + item_cost(key->name.bytes.size);
    key_touch(key);
}

void key_touch(struct key *key)
{
    if (!key->is_changed)
        records_space(key->keyspace->records)->rewritten_size += TOUCH_COST;
    key->is_changed = true;
    key->keyspace->change_count++;
}

void key_signal(struct key *key)
{
    if (key->keyspace->on_ready)
        key->keyspace->on_ready(key->keyspace->context, key->name);
}

void key_save_contents(struct key *key)
{
    if (key->contents)
        key_methods_of(key->record.type)->release(key, true);
}

void key_delete(struct key *key)
{
    if (!key_exists(key))
        return;
    key_save_contents(key);
    garbage_add(key->keyspace->records, key->record.type, key->record.id);
    key_forget(key);
}

void key_forget(struct key *key)
{
    key_save_contents(key);
    key->record.type = TYPE_NONE;
    key->record.length = 0;
    key_touch(key);
}
