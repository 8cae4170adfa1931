#include "server/queue/store/lists_search.h"

#include "common/ring.h"
#include "server/queue/store/store_space.h"

/* A chunk's page, and at worst a page of the tree for it alone. */
#define CHUNK_REWRITE_COST (8 * KIB)

/* Walks from the nearer end to the chunk that holds `index`, and gives the index within it. */
static bool locate(struct deque *deque, uint64_t index, struct chunk_walk *walk, size_t *offset)
{
    enum list_end from = index <= deque->header.length / 2 ? LIST_LEFT : LIST_RIGHT;
    uint64_t distance = from == LIST_LEFT ? index : deque->header.length - 1 - index;
    *walk = chunk_walk_start(deque->header.key, from);
    for (; chunk_walk_next(walk, deque->store, from); distance -= walk->count) {
        if (distance < walk->count) {
            *offset = from == LIST_LEFT ? distance : walk->count - 1 - distance;
            return true;
        }
    }
    return false;
}

void deque_visit(struct deque *deque, uint64_t first, uint64_t count, lists_visitor *visit,
                 void *context)
{
    struct chunk_walk walk;
    struct chunk chunk;
    struct buffer scratch = {0};
    size_t skip = 0;
    deque_save_ends(deque);
    bool more = locate(deque, first, &walk, &skip);
    while (more && chunk_load(&chunk, deque->store, walk.key)) {
        for (; skip > 0; skip--)
            chunk_pop(&chunk, LIST_LEFT);
        for (; count > 0 && chunk.count > 0; count--)
            visit(context, item_read(deque->store, chunk_pop(&chunk, LIST_LEFT), &scratch));
        more = count > 0 && chunk_walk_next(&walk, deque->store, LIST_LEFT);
    }
    buffer_fini(&scratch);
}

struct removal {
    struct store *store;
    enum list_end from;
    struct slice value;
};

/* A chunk to remove from, and how many times. */
struct find {
    struct lists_key key;
    size_t count;
};

/* Consumes the chunk. */
static size_t count_matches(const struct removal *removal, struct chunk *chunk, uint64_t limit)
{
    size_t count = 0;
    while (chunk->count > 0 && count < limit)
        count += item_equals(removal->store, chunk_pop(chunk, removal->from), removal->value);
    return count;
}

static uint64_t find_matches(const struct removal *removal, const struct list_header *header,
                             uint64_t limit, struct ring *finds)
{
    struct chunk_walk walk = chunk_walk_start(header->key, removal->from);
    struct chunk chunk;
    uint64_t total = 0;
    for (uint64_t seen = 0; seen < header->length && total < limit; seen += walk.count) {
        if (!chunk_walk_next(&walk, removal->store, removal->from) ||
            !chunk_load(&chunk, removal->store, walk.key))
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
    if (!chunk_load(&old, removal->store, find.key))
        return;
    chunk_init(&kept, find.key);
    while (old.count > 0) {
        struct slice item = chunk_pop(&old, removal->from);
        if (find.count > 0 && item_equals(removal->store, item, removal->value)) {
            item_destroy(removal->store, item);
            find.count--;
        } else {
            chunk_push(&kept, list_end_opposite(removal->from), item);
        }
    }
    chunk_save(&kept, removal->store);
}

int64_t deque_remove(struct deque *deque, enum list_end from, uint64_t limit, struct slice value)
{
    struct removal removal = {deque->store, from, value};
    struct store_space *space = store_space(deque->store);
    struct ring finds = RING_OF(struct find);
    deque_save_ends(deque);
    uint64_t total = find_matches(&removal, &deque->header, limit, &finds);

    /* One chunk costs what a pop does, and a pop is never refused. */
    size_t cost = finds.count * CHUNK_REWRITE_COST;
    int result = finds.count > 1 ? store_space_check_rewrite(space, cost) : 0;
    if (result == 0 && total > 0) {
        for (size_t i = 0; i < finds.count; i++)
            remove_matches(&removal, *(struct find *)ring_at(&finds, i));
        space->rewritten_size += cost;
        deque->header.length -= total;
        deque_touch(deque);
    }
    ring_fini(&finds);
    return result == 0 ? (int64_t)total : result;
}
