#include "server/store/lists/list_splice.h"

#include "common/ring.h"
#include "server/store/disk/store_space.h"
#include "server/store/lists/list_search.h"

/* A chunk and one more item never make more chunks than this. */
#define MAX_PARTS 3

static void move_chunk(struct records *records, struct record_key from, uint64_t position)
{
    struct chunk chunk;
    if (!chunk_load(&chunk, records, from))
        return;
    records_delete(records, record_key_slice(&from));
    chunk.key = record_key_at(from, position);
    chunk.changed = true;
    chunk_save(&chunk, records);
}

/* Finds the chunks that follow `at` too closely, and returns a gap that is free to put between
 * them. The more there are, the wider it is, so that each is seldom moved. */
static uint64_t find_crowded(struct records *records, struct record_key at, struct ring *crowded)
{
    for (struct record_key next = at;; *(struct record_key *)ring_push(crowded) = next) {
        uint64_t gaps = crowded->count + 1, least = MAX(gaps, MAX_PARTS);
        next = record_key_at(next, record_key_number(&next) + 1);
        if (!record_key_seek(records, &next, RECORD_PREFIX_SIZE, SEEK_FORWARD, NULL))
            return MAX(least, CHUNK_SPACING);
        uint64_t gap = (record_key_number(&next) - record_key_number(&at)) / gaps;
        if (gap >= least)
            return gap;
    }
}

static int make_gap(struct records *records, struct record_key at, uint64_t *gap)
{
    struct ring crowded = RING_OF(struct record_key);
    *gap = find_crowded(records, at, &crowded);
    size_t cost = (crowded.count + MAX_PARTS) * CHUNK_REWRITE_COST;
    int result = store_space_check_rewrite(records_space(records), cost);
    if (result == 0)
        records_space(records)->rewritten_size += cost;
    for (size_t i = crowded.count; result == 0 && i > 0; i--)
        move_chunk(records, *(struct record_key *)ring_at(&crowded, i - 1),
                   record_key_number(&at) + i * *gap);
    ring_fini(&crowded);
    return result;
}

struct writer {
    struct records *records;
    struct chunk chunk;
    size_t full_size;
    uint64_t step;
};

static void write_item(struct writer *writer, struct slice item)
{
    struct chunk *chunk = &writer->chunk;
    if (chunk->size >= writer->full_size || !chunk_fits(chunk, item)) {
        chunk_save(chunk, writer->records);
        chunk_init(chunk, record_key_at(chunk->key, record_key_number(&chunk->key) + writer->step));
    }
    chunk_push(chunk, LIST_RIGHT, item);
}

int list_splice_value(struct key *key, uint64_t index, bool should_replace, struct slice value)
{
    struct records *records = key->keyspace->records;
    struct chunk_walk walk;
    struct chunk old;
    size_t offset;
    uint64_t gap = 0;
    if (index == key->record.length) {
        list_push(key, LIST_RIGHT, value);
        return 0;
    }
    if (!list_locate(key, index, &walk, &offset) || !chunk_load(&old, records, walk.key))
        return 0;
    bool may_split = old.size + value.size % ITEM_PIECE_SIZE + ITEM_MAX_OVERHEAD > CHUNK_CAPACITY;
    int result = may_split ? make_gap(records, walk.key, &gap) : 0;
    if (result < 0)
        return result;

    records_space(records)->added_size += item_cost(value.size);
    struct slice item = item_create(records, value, &key->keyspace->item);
    size_t size = old.size + item.size;
    struct writer writer = {records, .full_size = size > CHUNK_CAPACITY ? size / 2 + 1 : SIZE_MAX,
                            .step = gap / MAX_PARTS};
    chunk_init(&writer.chunk, walk.key);
    for (; offset > 0; offset--)
        write_item(&writer, chunk_pop(&old, LIST_LEFT));
    write_item(&writer, item);
    if (should_replace)
        item_destroy(records, chunk_pop(&old, LIST_LEFT));
    while (old.count > 0)
        write_item(&writer, chunk_pop(&old, LIST_LEFT));
    chunk_save(&writer.chunk, records);
    key->record.length += !should_replace;
    key_touch(key);
    return 0;
}
