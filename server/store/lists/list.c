#include "server/store/lists/list.h"

#include "common/memory.h"
#include "server/store/disk/store_space.h"
#include "server/store/lists/list_search.h"

/* Dropping fewer than this is quick in any case. */
#define MANY_DROPPED 10000

/* A key's contents. */
struct ends {
    struct chunk *each[2]; /* by enum list_end; NULL until needed; may be one chunk; never empty */
};

static struct records *records_of(const struct key *key)
{
    return key->keyspace->records;
}

static struct chunk **ends_of(struct key *key)
{
    if (!key->contents)
        key->contents = NEW(struct ends);
    return ((struct ends *)key->contents)->each;
}

static void release_end(struct key *key, enum list_end end, bool should_save)
{
    struct chunk **ends = ends_of(key);
    struct chunk *chunk = ends[end];
    ends[end] = NULL;
    if (!chunk || chunk == ends[list_end_opposite(end)])
        return;
    if (should_save)
        chunk_save(chunk, records_of(key));
    free(chunk);
}

static void release(struct key *key, bool should_save)
{
    release_end(key, LIST_LEFT, should_save);
    release_end(key, LIST_RIGHT, should_save);
    free(key->contents);
    key->contents = NULL;
}

static void destroy(struct keyspace *keyspace, const struct key_record *record)
{
    garbage_add(keyspace, (struct garbage){TYPE_LIST, .key = record->id});
}

static bool reclaim(struct keyspace *keyspace, struct garbage garbage, uint64_t work)
{
    struct records *records = keyspace->records;
    struct record_key id = garbage.key;
    struct chunk chunk;
    while (record_key_seek(records, &id, RECORD_PREFIX_SIZE, SEEK_FORWARD, NULL)) {
        if (keyspace_work(keyspace) >= work || !chunk_load(&chunk, records, id))
            return false;
        do
            item_destroy(records, chunk_pop(&chunk, LIST_LEFT));
        while (chunk.count > 0 && keyspace_work(keyspace) < work);
        chunk_save(&chunk, records);
        keyspace_add_work(keyspace, GARBAGE_PAGE_WORK);
    }
    return true;
}

/* The list must not be empty. Returns NULL if the transaction has failed. */
static struct chunk *reach_end(struct key *key, enum list_end end)
{
    struct chunk **ends = ends_of(key);
    if (ends[end])
        return ends[end];
    struct chunk *other = ends[list_end_opposite(end)];
    if (other && other->count == key->record.length)
        return ends[end] = other;

    struct chunk_walk walk = chunk_walk_start(key->record.id, end);
    struct chunk *chunk = memory_new(sizeof(*chunk));
    if (chunk_walk_next(&walk, records_of(key), end) &&
        chunk_load(chunk, records_of(key), walk.key))
        return ends[end] = chunk;
    free(chunk);
    return NULL;
}

static struct chunk *start_chunk(struct key *key, enum list_end end, uint64_t position)
{
    release_end(key, end, true);
    struct chunk *chunk = memory_new(sizeof(*chunk));
    chunk_init(chunk, record_key_at(key->record.id, position));
    return ends_of(key)[end] = chunk;
}

static void push_item(struct key *key, enum list_end end, struct slice item)
{
    if (!key_exists(key))
        key_create(key, TYPE_LIST);
    struct chunk *chunk =
        key->record.length > 0 ? reach_end(key, end) : start_chunk(key, end, CHUNK_FIRST_POSITION);
    if (!chunk)
        return;
    if (!chunk_fits(chunk, item)) {
        uint64_t position = record_key_number(&chunk->key);
        chunk = start_chunk(key, end,
                            end == LIST_LEFT ? position - CHUNK_SPACING : position + CHUNK_SPACING);
    }
    chunk_push(chunk, end, item);
    key->record.length++;
    key_touch(key);
}

/* The item lies in the keyspace's scratch space. After a failure, it is that of an empty value. */
static struct slice pop_item(struct key *key, enum list_end end)
{
    struct buffer *item = &key->keyspace->item;
    struct chunk *chunk = reach_end(key, end);
    item->size = 0;
    if (chunk)
        buffer_append(item, chunk_pop(chunk, end));
    else
        item_create(records_of(key), SLICE(""), item);
    key_touch(key);
    if (--key->record.length == 0)
        key_forget(key);
    else if (chunk && chunk->count == 0)
        release_end(key, end, true);
    return buffer_slice(item);
}

void list_push(struct key *key, enum list_end end, struct slice value)
{
    CHECK(value.size <= LIST_MAX_VALUE_SIZE);
    records_space(records_of(key))->added_size += item_cost(value.size);
    push_item(key, end, item_create(records_of(key), value, &key->keyspace->item));
    key_signal(key);
}

size_t list_peek_size(struct key *key, enum list_end end)
{
    const struct chunk *chunk = reach_end(key, end);
    return chunk ? item_value_size(chunk_peek(chunk, end)) : 0;
}

struct slice list_peek_value(struct key *key, enum list_end end)
{
    const struct chunk *chunk = reach_end(key, end);
    return chunk ? item_read(records_of(key), chunk_peek(chunk, end), &key->keyspace->value)
                 : SLICE("");
}

struct slice list_pop_value(struct key *key, enum list_end end)
{
    struct slice item = pop_item(key, end);
    struct slice value = item_read(records_of(key), item, &key->keyspace->value);
    item_destroy(records_of(key), item);
    return value;
}

struct slice list_move(struct key *source, enum list_end from, struct key *destination,
                       enum list_end to)
{
    int64_t expires_ms = source->record.expires_ms;
    struct slice item = pop_item(source, from);
    records_space(records_of(source))->rewritten_size += item_cost(item.size);
    push_item(destination, to, item);
    if (destination == source)
        source->record.expires_ms = expires_ms;
    key_signal(destination);
    return item_read(records_of(source), item, &source->keyspace->value);
}

static void drop(struct key *key, enum list_end end, uint64_t count)
{
    for (; count > 0; count--)
        item_destroy(records_of(key), pop_item(key, end));
}

/* Gives the chunks that hold the range a new id, and deletes the list that the others are left in.
 * Returns the range's index in what remains. */
static uint64_t keep_chunks(struct key *key, uint64_t first, uint64_t count)
{
    struct records *records = records_of(key);
    struct key_record kept = key->record;
    struct chunk_walk walk;
    struct chunk chunk;
    size_t offset = 0;
    bool has_more = list_locate(key, first, &walk, &offset);
    kept.id = keyspace_new_id(key->keyspace);
    for (kept.length = 0; has_more && chunk_load(&chunk, records, walk.key);) {
        records_delete(records, record_key_slice(&walk.key));
        chunk.key = record_key_at(kept.id, record_key_number(&walk.key));
        chunk.changed = true;
        chunk_save(&chunk, records);
        kept.length += chunk.count;
        has_more = kept.length < offset + count && chunk_walk_next(&walk, records, LIST_LEFT);
    }
    key_delete(key);
    key->record = kept;
    key->record.length = MAX(kept.length, offset + count); /* in case the transaction has failed */
    return offset;
}

static size_t count_chunks(struct key *key, uint64_t first, uint64_t count)
{
    struct chunk_walk walk;
    size_t offset = 0;
    size_t chunks = list_locate(key, first, &walk, &offset);
    for (uint64_t seen = walk.count;
         chunks > 0 && seen < offset + count && chunk_walk_next(&walk, records_of(key), LIST_LEFT);
         seen += walk.count)
        chunks++;
    return chunks;
}

void list_trim(struct key *key, uint64_t first, uint64_t count)
{
    struct store_space *space = records_space(records_of(key));
    if (count == 0) {
        key_delete(key);
        return;
    }
    bool keeps_little = key->record.length - count > MAX(count, MANY_DROPPED);
    size_t cost = keeps_little ? count_chunks(key, first, count) * CHUNK_REWRITE_COST : 0;
    if (keeps_little && store_space_check_rewrite(space, cost) == 0) {
        space->rewritten_size += cost;
        first = keep_chunks(key, first, count);
    }
    drop(key, LIST_LEFT, first);
    drop(key, LIST_RIGHT, key->record.length - count);
}

static uint64_t measure(struct key *key)
{
    const struct chunk *end = reach_end(key, LIST_LEFT);
    if (!end)
        return 0;
    struct chunk chunk = *end;
    uint64_t size = 0;
    while (chunk.count > 0)
        size += item_value_size(chunk_pop(&chunk, LIST_LEFT)) + 2 * ITEM_TAG_SIZE;
    return size * key->record.length / MAX(end->count, 1);
}

static void *copy(const struct key *key)
{
    struct chunk *const *each = ((const struct ends *)key->contents)->each;
    struct ends *ends = NEW(struct ends);
    for (enum list_end end = LIST_LEFT; end <= LIST_RIGHT; end++) {
        if (end == LIST_RIGHT && each[LIST_RIGHT] == each[LIST_LEFT])
            ends->each[end] = ends->each[LIST_LEFT];
        else if (each[end])
            ends->each[end] = chunk_copy(each[end]);
    }
    return ends;
}

const struct key_methods list_methods = {"list", destroy, reclaim, measure, release, copy};
