#include "server/store/blocked.h"

#include "common/memory.h"

/* What the server keeps for the request itself. */
#define REQUEST_COST 256

struct line {
    struct list places;
    struct list ready_link;
    unsigned database;
    size_t name_size;
    char name[];
};

void blocked_init(struct blocked *blocked, const struct hash_key *key)
{
    *blocked = (struct blocked){.key = key};
    list_init(&blocked->ready);
}

static struct key_name name_of(const struct line *line)
{
    return (struct key_name){line->database, {line->name, line->name_size}};
}

static struct map_slot *find_line(const struct blocked *blocked, struct key_name name)
{
    const struct map *map = &blocked->lines;
    for (struct map_slot *slot = map_first(map, key_name_hash(blocked->key, name)); slot;
         slot = map_next(map, slot))
        if (key_name_equal(name_of(slot->value.pointer), name))
            return slot;
    return NULL;
}

static struct line *find_or_add_line(struct blocked *blocked, struct key_name name)
{
    struct map_slot *slot = find_line(blocked, name);
    if (slot)
        return slot->value.pointer;
    struct line *line = memory_new(sizeof(*line) + name.bytes.size);
    list_init(&line->places);
    list_init(&line->ready_link);
    line->database = name.database;
    line->name_size = name.bytes.size;
    slice_copy(line->name, name.bytes);
    map_add(&blocked->lines, key_name_hash(blocked->key, name), (union map_value){.pointer = line});
    return line;
}

size_t blocked_cost(size_t key_count, size_t size)
{
    size_t each = sizeof(struct place) + sizeof(struct line) + 4 * sizeof(struct map_slot);
    return REQUEST_COST + key_count * each + 2 * size;
}

struct waiter *blocked_add(struct blocked *blocked, void *request, unsigned database,
                           const struct slice *names, size_t count, size_t cost)
{
    struct waiter *waiter = memory_new(sizeof(*waiter) + count * sizeof(struct place));
    *waiter = (struct waiter){.request = request, .cost = cost, .place_count = count};
    for (size_t i = 0; i < count; i++) {
        struct line *line = find_or_add_line(blocked, (struct key_name){database, names[i]});
        waiter->places[i] = (struct place){.line = line, .waiter = waiter};
        list_append(&line->places, &waiter->places[i].link);
    }
    blocked->count++;
    blocked->memory += cost;
    return waiter;
}

void blocked_remove(struct blocked *blocked, struct waiter *waiter)
{
    for (size_t i = 0; i < waiter->place_count; i++) {
        struct line *line = waiter->places[i].line;
        list_remove(&waiter->places[i].link);
        if (!list_is_empty(&line->places))
            continue;
        map_remove(&blocked->lines, find_line(blocked, name_of(line)));
        list_remove(&line->ready_link);
        free(line);
    }
    blocked->count--;
    blocked->memory -= waiter->cost;
    free(waiter);
}

static void mark_ready(struct blocked *blocked, struct line *line)
{
    if (!list_is_linked(&line->ready_link))
        list_append(&blocked->ready, &line->ready_link);
}

void blocked_set_absent(struct blocked *blocked, struct waiter *waiter, bool is_absent)
{
    waiter->is_absent = is_absent;
    for (size_t i = 0; i < waiter->place_count && !is_absent; i++)
        mark_ready(blocked, waiter->places[i].line);
}

void blocked_on_ready(struct blocked *blocked, struct key_name name)
{
    struct map_slot *slot = blocked->lines.count > 0 ? find_line(blocked, name) : NULL;
    if (slot)
        mark_ready(blocked, slot->value.pointer);
}

struct waiter *blocked_next(struct blocked *blocked)
{
    for (; !list_is_empty(&blocked->ready); blocked_on_empty(blocked)) {
        struct line *line = CONTAINER_OF(blocked->ready.next, struct line, ready_link);
        LIST_FOR_EACH (link, &line->places) {
            struct waiter *waiter = CONTAINER_OF(link, struct place, link)->waiter;
            if (!waiter->is_absent)
                return waiter;
        }
    }
    return NULL;
}

void blocked_on_empty(struct blocked *blocked)
{
    list_pop(&blocked->ready);
}
