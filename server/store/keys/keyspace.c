#include "server/store/keys/keyspace.h"

#include "common/memory.h"
#include "server/store/disk/store_directory.h"
#include "server/store/disk/store_space.h"
#include "server/store/keys/item.h"
#include "server/store/keys/migration.h"
#include "server/store/keys/savepoint.h"

/* The pages from the root down to a key's record and to its elements, and their neighbours. */
#define TOUCH_COST (64 * KIB)
/* A new key's records, and what LMDB adds to them. */
#define NEW_KEY_COST 256
#define EXPIRY_COST 96
#define MAX_CHANGED_NODES 4096
/* A type numbers the roots of its trees itself. */
#define RESERVED_NUMBERS 15

int keyspace_open(struct keyspace **keyspace, const struct records_options *options,
                  struct buffer *error)
{
    struct records *records;
    *keyspace = NULL;
    int result = records_open(&records, options, error);
    if (result < 0)
        return result;
    struct keyspace *opened = NEW(struct keyspace);
    opened->records = opened->nodes.records = records;
    opened->is_summary_stale = true;
    opened->hasher = crypto_hasher_new();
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
    struct key_traits before = key->record.stored;
    key_save_contents(key);
    if (!key->is_changed)
        return;
    key_record_save(keyspace->records, key->name.bytes, &key->record);
    keyspace->is_summary_changed |= summary_count_key(
        &keyspace->summary.databases[key->name.database], before, key->record.stored);
    if (key->record.expires_ms != 0)
        keyspace->next_expiry_ms = MIN(keyspace->next_expiry_ms, key->record.expires_ms);
}

void key_discard(struct key *key)
{
    if (key->contents)
        key_methods_of(key->record.type)->release(key, false);
    free(key);
}

static void close_keys(struct keyspace *keyspace, bool should_save)
{
    for (size_t i = 0; i < keyspace->open_count; i++) {
        if (keyspace->savepoint)
            savepoint_keep_key(keyspace->savepoint, keyspace->open[i]);
        if (should_save)
            save_key(keyspace->open[i]);
        key_discard(keyspace->open[i]);
    }
    keyspace->open_count = 0;
    map_fini(&keyspace->by_name);
}

void keyspace_close_keys(struct keyspace *keyspace)
{
    close_keys(keyspace, true);
}

void keyspace_discard_keys(struct keyspace *keyspace)
{
    close_keys(keyspace, false);
}

void keyspace_close(struct keyspace *keyspace)
{
    if (!keyspace)
        return;
    close_keys(keyspace, false);
    node_cache_fini(&keyspace->nodes);
    crypto_hasher_free(keyspace->hasher);
    records_close(keyspace->records);
    free(keyspace->open);
    buffer_fini(&keyspace->item);
    buffer_fini(&keyspace->value);
    free(keyspace);
}

void keyspace_begin(struct keyspace *keyspace)
{
    records_begin(keyspace->records);
    if (keyspace->is_summary_stale) {
        summary_load(&keyspace->summary, keyspace->records);
        keyspace->is_summary_stale = keyspace->is_summary_changed = false;
    }
}

int keyspace_commit(struct keyspace *keyspace)
{
    close_keys(keyspace, true);
    node_cache_clear(&keyspace->nodes, true);
    keyspace->nodes.changed_size = 0;
    if (keyspace->is_summary_changed)
        summary_save(&keyspace->summary, keyspace->records);
    keyspace->is_summary_changed = false;
    buffer_fini(&keyspace->value);
    if (keyspace->item.capacity > 2 * ITEM_MAX_SIZE)
        buffer_fini(&keyspace->item);
    int result = records_commit(keyspace->records);
    if (result < 0)
        keyspace_invalidate(keyspace);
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
        count += keyspace->summary.databases[i].keys;
    return count;
}

/* No command has done it, so it is no reason to keep a reply. */
static void expire(struct key *key)
{
    uint64_t change_count = key->keyspace->change_count;
    key_delete(key);
    key_forget(key);
    key->keyspace->change_count = change_count;
}

static void add_open(struct key *key, uint64_t hash)
{
    struct keyspace *keyspace = key->keyspace;
    keyspace->open = memory_grow(keyspace->open, &keyspace->open_capacity, keyspace->open_count + 1,
                                 sizeof(struct key *));
    keyspace->open[keyspace->open_count++] = key;
    map_add(&keyspace->by_name, hash, (union map_value){.pointer = key});
}

void key_reopen(struct key *key)
{
    add_open(key, key_name_hash(&key->keyspace->hash_key, key->name));
}

struct key *keyspace_find(struct keyspace *keyspace, struct key_name name)
{
    CHECK(name.database < KEY_DATABASE_COUNT && name.bytes.size <= KEY_MAX_NAME_SIZE);
    uint64_t hash = key_name_hash(&keyspace->hash_key, name);
    struct map *map = &keyspace->by_name;
    for (struct map_slot *slot = map_first(map, hash); slot; slot = map_next(map, slot)) {
        if (!key_name_equal(((struct key *)slot->value.pointer)->name, name))
            continue;
        if (keyspace->savepoint)
            savepoint_keep_key(keyspace->savepoint, slot->value.pointer);
        return slot->value.pointer;
    }

    struct key *key = memory_new(sizeof(*key) + name.bytes.size);
    key->keyspace = keyspace;
    key->name = (struct key_name){name.database, {key->name_bytes, name.bytes.size}};
    key->is_changed = false;
    key->savepoint = keyspace->nodes.savepoint;
    key->contents = NULL;
    slice_copy(key->name_bytes, name.bytes);
    key_record_find(keyspace->records, keyspace->hasher,
                    keyspace_first_place(keyspace, name.database), name.bytes, &key->record);
    add_open(key, hash);
    if (key_record_is_expired(&key->record, keyspace->now_ms))
        expire(key);
    return key;
}

void keyspace_settle(struct keyspace *keyspace)
{
    if (keyspace->open_count >= KEYSPACE_OPEN_KEYS)
        close_keys(keyspace, true);
    if (keyspace->nodes.changed_count >= MAX_CHANGED_NODES)
        node_cache_clear(&keyspace->nodes, true);
}

uint64_t keyspace_new_number(struct keyspace *keyspace)
{
    keyspace->is_summary_changed = true;
    return RESERVED_NUMBERS + ++keyspace->summary.last_number;
}

uint64_t keyspace_random(struct keyspace *keyspace, uint64_t bound)
{
    uint64_t count = keyspace->random_count++;
    return hash_bytes(&keyspace->hash_key, (struct slice){(char *)&count, sizeof(count)}) % bound;
}

void key_create(struct key *key, enum key_type type)
{
    struct keyspace *keyspace = key->keyspace;
    CHECK(!key_exists(key));
    key->record.type = type;
    key->record.id = keyspace_new_id(keyspace);
    key->record.expires_ms = 0;
    if (!key_record_is_stored(&key->record) && !key->is_changed)
        records_space(keyspace->records)->added_size +=
            NEW_KEY_COST + item_cost(key->name.bytes.size);
    key_touch(key);
}

void key_mark(struct key *key)
{
    if (!key->is_changed)
        records_space(key->keyspace->records)->rewritten_size += TOUCH_COST;
    key->is_changed = true;
    key->keyspace->change_count++;
}

void key_touch(struct key *key)
{
    key->record.version++;
    key_mark(key);
}

void key_signal(struct key *key)
{
    if (key->keyspace->on_ready)
        key->keyspace->on_ready(key->keyspace->context, &key->name);
}

void key_set_expiry(struct key *key, int64_t expires_ms)
{
    if (key->record.expires_ms == 0 && expires_ms != 0)
        records_space(key->keyspace->records)->added_size += EXPIRY_COST;
    key->record.expires_ms = expires_ms;
    key_touch(key);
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
    key_methods_of(key->record.type)->destroy(key->keyspace, &key->record);
    key_forget(key);
}

void key_forget(struct key *key)
{
    key_save_contents(key);
    if (key->record.type == TYPE_STREAM)
        key_signal(key);
    key->record = (struct key_record){.place = key->record.place, .stored = key->record.stored};
    key_mark(key);
}

void key_rename(struct key *from, struct key *to)
{
    key_save_contents(from);
    key_delete(to);
    key_create(to, from->record.type);
    struct key_record moved = from->record;
    moved.place = to->record.place;
    moved.stored = to->record.stored;
    to->record = moved;
    key_forget(from);
    key_touch(to);
    key_signal(to);
}
