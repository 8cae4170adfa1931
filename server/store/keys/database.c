#include "server/store/keys/database.h"

#include "server/store/keys/key_index.h"

/* Saving a key that has expired comes later, and takes about this much. */
#define SAVE_WORK 4

struct scan {
    int64_t now_ms;
    key_visitor *visit;
    void *context;
};

static bool visit_if_there(void *context, struct slice name, const struct key_record *record)
{
    const struct scan *scan = context;
    return record->type == TYPE_NONE || key_record_is_expired(record, scan->now_ms) ||
           scan->visit(scan->context, name, record);
}

uint64_t database_scan(struct keyspace *keyspace, unsigned database, uint64_t cursor, size_t count,
                       key_visitor *visit, void *context)
{
    keyspace_close_keys(keyspace);
    return key_record_scan(keyspace->records, keyspace_first_place(keyspace, database), cursor,
                           count, visit_if_there, &(struct scan){keyspace->now_ms, visit, context});
}

static bool has_records(struct keyspace *keyspace, struct record_key first)
{
    struct key_record record;
    return key_record_next(keyspace->records, first, &record, &keyspace->value);
}

static uint16_t next_generation(const struct keyspace *keyspace, unsigned database)
{
    return (uint16_t)(keyspace->summary.databases[database].generation + 1);
}

bool database_can_flush(struct keyspace *keyspace, unsigned database)
{
    keyspace_close_keys(keyspace);
    return !has_records(keyspace, key_place_first(database, next_generation(keyspace, database)));
}

void database_flush(struct keyspace *keyspace, unsigned database)
{
    keyspace_close_keys(keyspace);
    if (keyspace->summary.databases[database].keys == 0)
        return;
    garbage_defer(keyspace, (struct garbage){.key = keyspace_first_place(keyspace, database)});
    keyspace->summary.databases[database] =
        (struct database_summary){.generation = next_generation(keyspace, database)};
    keyspace->is_summary_changed = true;
    keyspace->change_count++;
    if (keyspace->on_ready)
        keyspace->on_ready(keyspace->context, NULL);
}

/* Finding it is enough, unless it has been flushed. */
static void expire(struct keyspace *keyspace, struct record_key place, struct buffer *name)
{
    struct key_record record;
    if (keyspace_has_place(keyspace, place) &&
        key_record_next(keyspace->records, place, &record, name))
        keyspace_find(keyspace, (struct key_name){key_place_database(place), buffer_slice(name)});
}

void databases_expire_keys(struct keyspace *keyspace, uint64_t work)
{
    struct records *records = keyspace->records;
    struct buffer name = {0};
    struct record_key place;
    keyspace_close_keys(keyspace);
    work += keyspace_work(keyspace);
    for (size_t count = 0; keyspace_work(keyspace) + count * SAVE_WORK < work; count++) {
        if (!key_index_first_expiry(records, &keyspace->next_expiry_ms, &place))
            keyspace->next_expiry_ms = INT64_MAX;
        if (!databases_have_expired_keys(keyspace))
            break;
        key_index_update(records, place,
                         (struct key_traits){.expires_ms = keyspace->next_expiry_ms},
                         (struct key_traits){0});
        expire(keyspace, place, &name);
    }
    keyspace_close_keys(keyspace);
    buffer_fini(&name);
}
