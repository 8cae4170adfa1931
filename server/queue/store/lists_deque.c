#include "server/queue/store/lists_deque.h"

#include "common/memory.h"
#include "server/queue/store/store_space.h"

/* The pages from the root down to the header and to both ends, and their neighbours. */
#define TOUCH_COST (64 * KIB)

/* A new list's two keys, and what LMDB adds to their records. */
#define NEW_LIST_COST 256

struct deque *deque_new(struct store *store, struct list_name name)
{
    struct deque *deque = memory_new(sizeof(*deque) + name.bytes.size);
    *deque = (struct deque){.store = store, .name = name};
    deque->name.bytes.data = deque->name_bytes;
    if (name.bytes.size > 0)
        memcpy(deque->name_bytes, name.bytes.data, name.bytes.size);
    names_find(store, deque->name, &deque->header);
    return deque;
}

void deque_free(struct deque *deque)
{
    if (deque->ends[LIST_LEFT] != deque->ends[LIST_RIGHT])
        free(deque->ends[LIST_LEFT]);
    free(deque->ends[LIST_RIGHT]);
    buffer_fini(&deque->header.name);
    free(deque);
}

static void release_end(struct deque *deque, enum list_end end)
{
    struct chunk *chunk = deque->ends[end];
    deque->ends[end] = NULL;
    if (chunk && chunk != deque->ends[list_end_opposite(end)]) {
        chunk_save(chunk, deque->store);
        free(chunk);
    }
}

void deque_save_ends(struct deque *deque)
{
    release_end(deque, LIST_LEFT);
    release_end(deque, LIST_RIGHT);
}

void deque_save(struct deque *deque)
{
    deque_save_ends(deque);
    if (deque->changed)
        names_save(deque->store, &deque->header);
    deque->changed = false;
}

void deque_touch(struct deque *deque)
{
    if (!deque->changed)
        store_space(deque->store)->rewritten_size += TOUCH_COST;
    deque->changed = true;
}

/* The list must not be empty. Returns NULL if the transaction has failed. */
static struct chunk *reach_end(struct deque *deque, enum list_end end)
{
    if (deque->ends[end])
        return deque->ends[end];
    struct chunk *other = deque->ends[list_end_opposite(end)];
    if (other && other->count == deque->header.length)
        return deque->ends[end] = other;

    struct chunk_walk walk = chunk_walk_start(deque->header.key, end);
    struct chunk *chunk = memory_new(sizeof(*chunk));
    if (chunk_walk_next(&walk, deque->store, end) && chunk_load(chunk, deque->store, walk.key))
        return deque->ends[end] = chunk;
    free(chunk);
    return NULL;
}

static struct chunk *start_chunk(struct deque *deque, enum list_end end, uint64_t position)
{
    release_end(deque, end);
    deque->ends[end] = memory_new(sizeof(struct chunk));
    chunk_init(deque->ends[end], lists_key_at(deque->header.key, position));
    return deque->ends[end];
}

static struct chunk *start_list(struct deque *deque, enum list_end end)
{
    if (deque->header.name.size == 0) {
        names_add(deque->store, deque->name, &deque->header);
        store_space(deque->store)->added_size += NEW_LIST_COST + item_cost(deque->name.bytes.size);
    }
    return start_chunk(deque, end, CHUNK_FIRST_POSITION);
}

void deque_push(struct deque *deque, enum list_end end, struct slice item)
{
    struct chunk *chunk = deque->header.length > 0 ? reach_end(deque, end) : start_list(deque, end);
    if (!chunk)
        return;
    if (!chunk_fits(chunk, item)) {
        uint64_t position = lists_key_number(&chunk->key);
        chunk = start_chunk(deque, end, end == LIST_LEFT ? position - 1 : position + 1);
    }
    chunk_push(chunk, end, item);
    deque->header.length++;
    deque_touch(deque);
}

bool deque_pop(struct deque *deque, enum list_end end, struct buffer *item)
{
    struct chunk *chunk = deque->header.length > 0 ? reach_end(deque, end) : NULL;
    if (!chunk)
        return false;
    item->size = 0;
    buffer_append(item, chunk_pop(chunk, end));
    deque->header.length--;
    deque_touch(deque);
    if (deque->header.length == 0)
        deque_save_ends(deque);
    else if (chunk->count == 0)
        release_end(deque, end);
    return true;
}
