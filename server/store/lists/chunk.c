#include "server/store/lists/chunk.h"

#include <errno.h>

#include "common/memory.h"

_Static_assert(ITEM_MAX_SIZE <= CHUNK_CAPACITY, "an empty chunk takes any item");

static size_t decode_count(struct decoder *in)
{
    return decode_integer(in, CHUNK_COUNT_SIZE);
}

struct chunk_walk chunk_walk_start(struct record_key list_key, enum list_end from)
{
    return (struct chunk_walk){.key = record_key_at(list_key, from == LIST_LEFT ? 0 : UINT64_MAX)};
}

bool chunk_walk_next(struct chunk_walk *walk, struct records *records, enum list_end from)
{
    uint64_t position = record_key_number(&walk->key);
    walk->key = record_key_at(walk->key, from == LIST_LEFT ? position + 1 : position - 1);
    struct decoder in = {0};
    if (!record_key_seek(records, &walk->key, RECORD_PREFIX_SIZE,
                         from == LIST_LEFT ? SEEK_FORWARD : SEEK_BACKWARD, &in.rest) ||
        record_key_number(&walk->key) == 0) {
        records_fail(records, -EBADMSG);
        return false;
    }
    walk->count = decode_count(&in);
    return true;
}

/* Where `size` bytes lie in the middle, so that the chunk can fill up from either end. */
static size_t centred_start(size_t size)
{
    return CHUNK_COUNT_SIZE + CHUNK_CAPACITY - size / 2;
}

void chunk_init(struct chunk *chunk, struct record_key key)
{
    chunk->key = key;
    chunk->count = 0;
    chunk->changed = false;
    chunk->start = centred_start(0);
    chunk->size = 0;
}

struct chunk *chunk_copy(const struct chunk *chunk)
{
    struct chunk *copy = memcpy(memory_new(sizeof(*chunk)), chunk, offsetof(struct chunk, bytes));
    memcpy(copy->bytes + chunk->start, chunk->bytes + chunk->start, chunk->size);
    return copy;
}

static bool holds_items(struct slice bytes, size_t count)
{
    for (; count > 0 && item_is_at(bytes); count--)
        slice_take(&bytes, item_size(bytes.data));
    return count == 0 && bytes.size == 0;
}

bool chunk_load(struct chunk *chunk, struct records *records, struct record_key key)
{
    struct decoder in = {0};
    size_t count = records_get(records, record_key_slice(&key), &in.rest) ? decode_count(&in) : 0;
    chunk_init(chunk, key);
    if (count == 0 || !holds_items(in.rest, count)) {
        records_fail(records, -EBADMSG);
        return false;
    }
    chunk->count = count;
    chunk->size = in.rest.size;
    chunk->start = centred_start(chunk->size);
    memcpy(chunk->bytes + chunk->start, in.rest.data, chunk->size);
    return true;
}

void chunk_save(struct chunk *chunk, struct records *records)
{
    struct slice key = record_key_slice(&chunk->key);
    if (chunk->count == 0) {
        records_delete(records, key);
    } else if (chunk->changed) {
        char *value = chunk->bytes + chunk->start - CHUNK_COUNT_SIZE;
        uint16_t count = htole16((uint16_t)chunk->count);
        memcpy(value, &count, sizeof(count));
        records_put(records, key, (struct slice){value, CHUNK_COUNT_SIZE + chunk->size});
    }
    chunk->changed = false;
}

void chunk_push(struct chunk *chunk, enum list_end end, struct slice item)
{
    size_t room = end == LIST_LEFT ? chunk->start - CHUNK_COUNT_SIZE
                                   : sizeof(chunk->bytes) - chunk->start - chunk->size;
    if (room < item.size) {
        size_t start = centred_start(chunk->size);
        memmove(chunk->bytes + start, chunk->bytes + chunk->start, chunk->size);
        chunk->start = start;
    }
    if (end == LIST_LEFT)
        chunk->start -= item.size;
    memcpy(chunk->bytes + chunk->start + (end == LIST_LEFT ? 0 : chunk->size), item.data,
           item.size);
    chunk->size += item.size;
    chunk->count++;
    chunk->changed = true;
}

struct slice chunk_peek(const struct chunk *chunk, enum list_end end)
{
    const char *left = chunk->bytes + chunk->start;
    size_t size = item_size(end == LIST_LEFT ? left : left + chunk->size - ITEM_TAG_SIZE);
    return (struct slice){end == LIST_LEFT ? left : left + chunk->size - size, size};
}

struct slice chunk_pop(struct chunk *chunk, enum list_end end)
{
    struct slice item = chunk_peek(chunk, end);
    chunk->size -= item.size;
    chunk->count--;
    chunk->changed = true;
    if (end == LIST_LEFT)
        chunk->start += item.size;
    return item;
}
