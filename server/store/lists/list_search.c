#include "server/store/lists/list_search.h"

#include "common/ring.h"
#include "server/store/disk/store_space.h"

bool list_locate(struct key *key, uint64_t index, struct chunk_walk *walk, size_t *offset)
{
    key_save_contents(key);
    enum list_end from = index <= key->record.length / 2 ? LIST_LEFT : LIST_RIGHT;
    uint64_t distance = from == LIST_LEFT ? index : key->record.length - 1 - index;
    *walk = chunk_walk_start(key->record.id, from);
    for (; chunk_walk_next(walk, key->keyspace->records, from); distance -= walk->count) {
        if (distance < walk->count) {
            *offset = from == LIST_LEFT ? distance : walk->count - 1 - distance;
            return true;
        }
    }
    return false;
}

void list_visit(struct key *key, uint64_t first, uint64_t count, enum list_end from,
                list_visitor *visit, void *context)
{
    /* Frameworks look at the oldest job, and the ends are at hand. */
    if (count == 1 && (first == 0 || first == key->record.length - 1)) {
        visit(context, list_peek_value(key, first == 0 ? LIST_LEFT : LIST_RIGHT));
        return;
    }
    struct chunk_walk walk;
    struct chunk chunk;
    struct buffer scratch = {0};
    size_t skip = 0;
    bool more = list_locate(key, first, &walk, &skip);
    if (more && from == LIST_RIGHT)
        skip = walk.count - 1 - skip;
    while (more && chunk_load(&chunk, key->keyspace->records, walk.key)) {
        for (; skip > 0; skip--)
            chunk_pop(&chunk, from);
        for (; more && count > 0 && chunk.count > 0; count--)
            more = visit(context,
                         item_read(key->keyspace->records, chunk_pop(&chunk, from), &scratch));
        more = more && count > 0 && chunk_walk_next(&walk, key->keyspace->records, from);
    }
    buffer_fini(&scratch);
}

struct removal {
    struct records *records;
    enum list_end from;
    struct slice value;
};

/* A chunk to remove from, and how many times. */
struct find {
    struct record_key key;
    size_t count;
};

/* Consumes the chunk. */
static size_t count_matches(const struct removal *removal, struct chunk *chunk, uint64_t limit)
{
    size_t count = 0;
    while (chunk->count > 0 && count < limit)
        count += item_equals(removal->records, chunk_pop(chunk, removal->from), removal->value);
    return count;
}

static uint64_t find_matches(const struct removal *removal, const struct key_record *list,
                             uint64_t limit, struct ring *finds)
{
    struct chunk_walk walk = chunk_walk_start(list->id, removal->from);
    struct chunk chunk;
    uint64_t total = 0;
    for (uint64_t seen = 0; seen < list->length && total < limit; seen += walk.count) {
        if (!chunk_walk_next(&walk, removal->records, removal->from) ||
            !chunk_load(&chunk, removal->records, walk.key))
            break;
        size_t count = count_matches(removal, &chunk, limit - total);
        if (count > 0)
            *(struct find *)ring_push(finds) = (struct find){walk.key, count};
        total += count;
    }
    return total;
}

static void remove_matches(const struct removal *removal, struct find find)
{
    struct chunk old, kept;
    if (!chunk_load(&old, removal->records, find.key))
        return;
    chunk_init(&kept, find.key);
    while (old.count > 0) {
        struct slice item = chunk_pop(&old, removal->from);
        if (find.count > 0 && item_equals(removal->records, item, removal->value)) {
            item_destroy(removal->records, item);
            find.count--;
        } else {
            chunk_push(&kept, list_end_opposite(removal->from), item);
        }
    }
    chunk_save(&kept, removal->records);
}

int64_t list_remove_values(struct key *key, enum list_end from, uint64_t limit, struct slice value)
{
    struct removal removal = {key->keyspace->records, from, value};
    struct store_space *space = records_space(key->keyspace->records);
    struct ring finds = RING_OF(struct find);
    key_save_contents(key);
    uint64_t total = find_matches(&removal, &key->record, limit, &finds);

    /* One chunk costs what a pop does, and a pop is never refused. */
    size_t cost = finds.count * CHUNK_REWRITE_COST;
    int result = finds.count > 1 ? store_space_check_rewrite(space, cost) : 0;
    if (result == 0 && total > 0) {
        for (size_t i = 0; i < finds.count; i++)
            remove_matches(&removal, *(struct find *)ring_at(&finds, i));
        space->rewritten_size += cost;
        key->record.length -= total;
        key_touch(key);
        if (key->record.length == 0)
            key_forget(key);
    }
    ring_fini(&finds);
    return result == 0 ? (int64_t)total : result;
}
