#include "server/queue/store/lists.h"

#include <errno.h>

#include "common/map.h"
#include "common/memory.h"
#include "server/queue/store/lists_search.h"
#include "server/queue/store/store_space.h"

/* Each holds up to 20 KiB. */
#define MAX_OPEN_LISTS 1024

struct lists {
    struct store *store;
    struct hash_key hash_key;
    struct map by_name;
    struct deque *open[MAX_OPEN_LISTS]; /* in order of first use, which no hash key affects */
    size_t open_count;
    struct buffer pushed; /* an item on its way in */
    struct buffer popped; /* an item on its way out */
    struct buffer value;  /* its value, if that has pieces */
};

struct span {
    uint64_t first;
    uint64_t count;
};

int lists_open(struct lists **lists, const char *directory, size_t max_size, struct buffer *error)
{
    struct store *store;
    *lists = NULL;
    int result = store_open(&store, directory, max_size, error);
    if (result < 0)
        return result;
    *lists = NEW(struct lists);
    (*lists)->store = store;
    hash_key_init(&(*lists)->hash_key);
    return 0;
}

static void forget_open_lists(struct lists *lists)
{
    while (lists->open_count > 0)
        deque_free(lists->open[--lists->open_count]);
    map_fini(&lists->by_name);
}

static void save_open_lists(struct lists *lists)
{
    for (size_t i = 0; i < lists->open_count; i++)
        deque_save(lists->open[i]);
    forget_open_lists(lists);
}

void lists_close(struct lists *lists)
{
    if (!lists)
        return;
    forget_open_lists(lists);
    store_close(lists->store);
    buffer_fini(&lists->pushed);
    buffer_fini(&lists->popped);
    buffer_fini(&lists->value);
    free(lists);
}

void lists_begin(struct lists *lists)
{
    store_begin(lists->store);
}

int lists_commit(struct lists *lists)
{
    save_open_lists(lists);
    buffer_fini(&lists->value);
    return store_commit(lists->store);
}

bool lists_need_checkpoint(const struct lists *lists)
{
    return store_needs_checkpoint(lists->store);
}

int lists_checkpoint(struct lists *lists)
{
    return store_checkpoint(lists->store);
}

bool lists_should_commit(struct lists *lists)
{
    return store_space_is_tight(store_space(lists->store));
}

size_t lists_size(const struct lists *lists)
{
    return store_space(lists->store)->contents_size;
}

size_t lists_cost(size_t size)
{
    return item_cost(size);
}

int lists_check_room(struct lists *lists, size_t cost)
{
    return store_space_check_add(store_space(lists->store), cost);
}

/* Valid until the next call. */
static struct deque *open_list(struct lists *lists, struct list_name name)
{
    CHECK(name.database < LISTS_DATABASE_COUNT && name.bytes.size <= LISTS_MAX_NAME_SIZE);
    uint64_t hash = list_name_hash(&lists->hash_key, name);
    struct map *map = &lists->by_name;
    for (struct map_slot *slot = map_first(map, hash); slot; slot = map_next(map, slot)) {
        struct deque *deque = slot->value.pointer;
        if (list_name_equal(deque->name, name))
            return deque;
    }
    if (lists->open_count == MAX_OPEN_LISTS)
        save_open_lists(lists);
    struct deque *deque = deque_new(lists->store, name);
    lists->open[lists->open_count++] = deque;
    map_add(map, hash, (union map_value){.pointer = deque});
    return deque;
}

uint64_t lists_push(struct lists *lists, struct list_name name, enum list_end end,
                    struct slice value)
{
    CHECK(value.size <= LISTS_MAX_VALUE_SIZE);
    struct deque *deque = open_list(lists, name);
    store_space(lists->store)->added_size += item_cost(value.size);
    deque_push(deque, end, item_create(lists->store, value, &lists->pushed));
    return deque->header.length;
}

bool lists_pop(struct lists *lists, struct list_name name, enum list_end end, struct slice *value)
{
    if (!deque_pop(open_list(lists, name), end, &lists->popped))
        return false;
    *value = item_read(lists->store, buffer_slice(&lists->popped), &lists->value);
    item_destroy(lists->store, buffer_slice(&lists->popped));
    return true;
}

int lists_move(struct lists *lists, struct list_name source, enum list_end from,
               struct list_name destination, enum list_end to, struct slice *value)
{
    struct store_space *space = store_space(lists->store);
    struct deque *deque = open_list(lists, source);
    if (deque->header.length > 0 && store_space_check_rewrite(space, 0) < 0)
        return -ENOSPC;
    if (!deque_pop(deque, from, &lists->popped))
        return -ENOENT;
    struct slice item = buffer_slice(&lists->popped);
    space->rewritten_size += item_cost(item.size);
    deque_push(open_list(lists, destination), to, item);
    *value = item_read(lists->store, item, &lists->value);
    return 0;
}

uint64_t lists_length(struct lists *lists, struct list_name name)
{
    return open_list(lists, name)->header.length;
}

static struct span span_of(const struct deque *deque, int64_t start, int64_t stop)
{
    int64_t length = (int64_t)deque->header.length;
    start = start < 0 ? MAX(start + length, 0) : start;
    stop = stop < 0 ? stop + length : MIN(stop, length - 1);
    if (start > stop)
        return (struct span){0};
    return (struct span){(uint64_t)start, (uint64_t)(stop - start + 1)};
}

uint64_t lists_range_length(struct lists *lists, struct list_name name, int64_t start, int64_t stop)
{
    return span_of(open_list(lists, name), start, stop).count;
}

void lists_range(struct lists *lists, struct list_name name, int64_t start, int64_t stop,
                 lists_visitor *visit, void *context)
{
    struct deque *deque = open_list(lists, name);
    struct span span = span_of(deque, start, stop);
    if (span.count > 0)
        deque_visit(deque, span.first, span.count, visit, context);
}

int64_t lists_remove(struct lists *lists, struct list_name name, int64_t count, struct slice value)
{
    struct deque *deque = open_list(lists, name);
    if (count < 0)
        return deque_remove(deque, LIST_RIGHT, -(uint64_t)count, value);
    return deque_remove(deque, LIST_LEFT, count == 0 ? UINT64_MAX : (uint64_t)count, value);
}

static void drop(struct lists *lists, struct deque *deque, enum list_end end, uint64_t count)
{
    for (; count > 0 && deque_pop(deque, end, &lists->popped); count--)
        item_destroy(lists->store, buffer_slice(&lists->popped));
}

void lists_trim(struct lists *lists, struct list_name name, int64_t start, int64_t stop)
{
    struct deque *deque = open_list(lists, name);
    struct span kept = span_of(deque, start, stop);
    drop(lists, deque, LIST_LEFT, kept.first);
    drop(lists, deque, LIST_RIGHT, deque->header.length - kept.count);
}

bool lists_delete(struct lists *lists, struct list_name name)
{
    struct deque *deque = open_list(lists, name);
    uint64_t length = deque->header.length;
    drop(lists, deque, LIST_LEFT, length);
    return length > 0;
}

uint64_t lists_scan(struct lists *lists, unsigned database, uint64_t cursor, size_t count,
                    lists_visitor *visit, void *context)
{
    CHECK(database < LISTS_DATABASE_COUNT);
    save_open_lists(lists);
    return names_scan(lists->store, database, cursor, count, visit, context);
}
