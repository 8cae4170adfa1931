#include "server/store/blocked.h"

#include "common/memory.h"

/* What the server keeps for the request itself. */
#define REQUEST_COST 256

#define NOTED_GROUPS 4

struct line {
    struct list places;
    size_t group_count; /* of those that read for one */
    struct list link;
    struct list ready_link;
    /* While it is ready: who is next, and the last few groups that had nothing left. */
    struct list *next;
    uint64_t drained[NOTED_GROUPS];

    unsigned database;
    size_t name_size;
    char name[];
};

void blocked_init(struct blocked *blocked, const struct hash_key *key)
{
    *blocked = (struct blocked){.key = key};
    list_init(&blocked->all_lines);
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
    *line = (struct line){.database = name.database, .name_size = name.bytes.size};
    list_init(&line->places);
    list_init(&line->ready_link);
    list_append(&blocked->all_lines, &line->link);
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
                           const struct blocking *blocking, size_t cost)
{
    size_t count = blocking->count;
    uint64_t group = blocking->group ? hash_bytes(blocked->key, *blocking->group) | 1 : 0;
    struct waiter *waiter = memory_new(sizeof(*waiter) + count * sizeof(struct place));
    *waiter = (struct waiter){request, false, blocking->type, group, cost, count};
    for (size_t i = 0; i < count; i++) {
        struct line *line =
            find_or_add_line(blocked, (struct key_name){database, blocking->names[i]});
        line->group_count += group != 0;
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
        if (line->next == &waiter->places[i].link)
            line->next = line->next->next;
        line->group_count -= waiter->group != 0;
        list_remove(&waiter->places[i].link);
        if (!list_is_empty(&line->places))
            continue;
        map_remove(&blocked->lines, find_line(blocked, name_of(line)));
        list_remove(&line->link);
        list_remove(&line->ready_link);
        free(line);
    }
    blocked->count--;
    blocked->memory -= waiter->cost;
    free(waiter);
}

static void mark_ready(struct blocked *blocked, struct line *line)
{
    line->next = line->places.next;
    memset(line->drained, 0, sizeof(line->drained));
    if (!list_is_linked(&line->ready_link))
        list_append(&blocked->ready, &line->ready_link);
}

void blocked_set_absent(struct blocked *blocked, struct waiter *waiter, bool is_absent)
{
    waiter->is_absent = is_absent;
    for (size_t i = 0; i < waiter->place_count && !is_absent; i++)
        mark_ready(blocked, waiter->places[i].line);
}

void blocked_on_ready(struct blocked *blocked, const struct key_name *name)
{
    struct map_slot *slot = name && blocked->count > 0 ? find_line(blocked, *name) : NULL;
    if (slot)
        mark_ready(blocked, slot->value.pointer);
    if (!name)
        LIST_FOR_EACH (link, &blocked->all_lines)
            mark_ready(blocked, CONTAINER_OF(link, struct line, link));
}

static struct line *first_ready(const struct blocked *blocked)
{
    return CONTAINER_OF(blocked->ready.next, struct line, ready_link);
}

struct key_name blocked_ready_key(const struct blocked *blocked)
{
    return name_of(first_ready(blocked));
}

static bool is_worth_trying(const struct line *line, const struct waiter *waiter,
                            enum key_type type)
{
    if (waiter->is_absent || waiter->group == 0)
        return !waiter->is_absent && waiter->type == type;
    for (size_t i = 0; i < NOTED_GROUPS; i++)
        if (line->drained[i] == waiter->group)
            return false;
    return true;
}

struct waiter *blocked_next(struct blocked *blocked, enum key_type type)
{
    struct line *line = first_ready(blocked);
    while (line->next != &line->places && (type != TYPE_NONE || line->group_count > 0)) {
        struct waiter *waiter = CONTAINER_OF(line->next, struct place, link)->waiter;
        line->next = line->next->next;
        if (is_worth_trying(line, waiter, type))
            return waiter;
    }
    list_pop(&blocked->ready);
    return NULL;
}

void blocked_on_nothing(struct blocked *blocked, const struct waiter *waiter)
{
    struct line *line = first_ready(blocked);
    if (waiter->group == 0)
        return;
    memmove(line->drained + 1, line->drained, sizeof(line->drained) - sizeof(*line->drained));
    line->drained[0] = waiter->group;
}
