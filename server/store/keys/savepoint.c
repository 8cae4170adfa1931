#include "server/store/keys/savepoint.h"

#include "common/memory.h"
#include "server/store/disk/change.h"
#include "server/store/disk/store_space.h"

/* The store's accounts allow for pages that are half empty. */
static size_t grown_size(const struct keyspace *keyspace)
{
    return records_space(keyspace->records)->added_size / 2 + keyspace->nodes.changed_size;
}

void savepoint_begin(struct savepoint *savepoint, struct keyspace *keyspace)
{
    *savepoint = (struct savepoint){.keyspace = keyspace,
                                    .summary = keyspace->summary,
                                    .is_summary_changed = keyspace->is_summary_changed,
                                    .next_expiry_ms = keyspace->next_expiry_ms,
                                    .change_count = keyspace->change_count,
                                    .changes_size = records_changes(keyspace->records)->size,
                                    .grown_size = grown_size(keyspace)};
    keyspace->savepoint = savepoint;
    node_cache_begin_savepoint(&keyspace->nodes);
    records_set_undo(keyspace->records, &savepoint->undo);
}

size_t savepoint_size(const struct savepoint *savepoint)
{
    return savepoint->undo.size + grown_size(savepoint->keyspace) - savepoint->grown_size;
}

void savepoint_keep_key(struct savepoint *savepoint, struct key *key)
{
    if (key->savepoint == key->keyspace->nodes.savepoint)
        return;
    key->savepoint = key->keyspace->nodes.savepoint;
    if (!key->is_changed)
        return;
    size_t size = sizeof(*key) + key->name.bytes.size;
    struct key *copy = memcpy(memory_new(size), key, size);
    copy->name.bytes.data = copy->name_bytes;
    copy->contents = key->contents ? key_methods_of(key->record.type)->copy(key) : NULL;
    *(struct key **)buffer_extend(&savepoint->keys, sizeof(void *)) = copy;
}

static void end(struct savepoint *savepoint, void (*take)(struct key *key))
{
    struct key **copies = (struct key **)savepoint->keys.data;
    for (size_t i = 0; i < savepoint->keys.size / sizeof(void *); i++)
        take(copies[i]);
    savepoint->keyspace->savepoint = NULL;
    buffer_fini(&savepoint->keys);
    buffer_fini(&savepoint->undo);
}

void savepoint_release(struct savepoint *savepoint)
{
    records_set_undo(savepoint->keyspace->records, NULL);
    node_cache_end_savepoint(&savepoint->keyspace->nodes, false);
    end(savepoint, key_discard);
}

static void undo_records(struct records *records, struct slice undo)
{
    while (undo.size > 0) {
        undo.size -= sizeof(uint32_t);
        size_t size =
            decode_u32(&(struct decoder){.rest = {undo.data + undo.size, sizeof(uint32_t)}});
        struct change change;
        undo.size -= size;
        change_next(&(struct slice){undo.data + undo.size, size}, &change);
        if (change.is_put)
            records_put(records, change.key, change.value);
        else
            records_delete(records, change.key);
    }
}

void savepoint_roll_back(struct savepoint *savepoint)
{
    struct keyspace *keyspace = savepoint->keyspace;
    records_set_undo(keyspace->records, NULL);
    undo_records(keyspace->records, buffer_slice(&savepoint->undo));
    /* They cancel out, so the other copies need none of them. */
    records_changes(keyspace->records)->size = savepoint->changes_size;
    node_cache_end_savepoint(&keyspace->nodes, true);
    keyspace_discard_keys(keyspace);
    keyspace->summary = savepoint->summary;
    keyspace->is_summary_changed = savepoint->is_summary_changed;
    keyspace->next_expiry_ms = savepoint->next_expiry_ms;
    keyspace->change_count = savepoint->change_count;
    end(savepoint, key_reopen);
}
