#include "server/queue/waiters.h"

#include "common/memory.h"

struct line {
    struct list places;
    struct list ready_link;
    unsigned database;
    size_t name_size;
    char name[];
};

void waiters_init(struct waiters *waiters, const struct hash_key *key)
{
    *waiters = (struct waiters){.key = key};
    list_init(&waiters->all);
    list_init(&waiters->ready);
}

static struct waiter *waiter_of(struct list *link)
{
    return CONTAINER_OF(link, struct waiter, link);
}

void waiters_fini(struct waiters *waiters)
{
    LIST_FOR_EACH (link, &waiters->all)
        waiters_remove(waiters, waiter_of(link));
}

static struct list_name name_of(const struct line *line)
{
    return (struct list_name){line->database, {line->name, line->name_size}};
}

static struct map_slot *find_line(const struct waiters *waiters, struct list_name name)
{
    const struct map *map = &waiters->lines;
    for (struct map_slot *slot = map_first(map, list_name_hash(waiters->key, name)); slot;
         slot = map_next(map, slot))
        if (list_name_equal(name_of(slot->value.pointer), name))
            return slot;
    return NULL;
}

static struct line *find_or_add_line(struct waiters *waiters, struct list_name name)
{
    struct map_slot *slot = find_line(waiters, name);
    if (slot)
        return slot->value.pointer;
    struct line *line = memory_new(sizeof(*line) + name.bytes.size);
    list_init(&line->places);
    list_init(&line->ready_link);
    line->database = name.database;
    line->name_size = name.bytes.size;
    memcpy(line->name, name.bytes.data, name.bytes.size);
    map_add(&waiters->lines, list_name_hash(waiters->key, name),
            (union map_value){.pointer = line});
    return line;
}

static uint64_t hash_ticket(const struct waiters *waiters, struct desk_address from,
                            uint64_t ticket)
{
    uint64_t words[] = {from.peer, from.desk, ticket};
    return hash_bytes(waiters->key, (struct slice){(const char *)words, sizeof(words)});
}

static struct map_slot *find_ticket(const struct waiters *waiters, struct desk_address from,
                                    uint64_t ticket)
{
    const struct map *map = &waiters->by_ticket;
    for (struct map_slot *slot = map_first(map, hash_ticket(waiters, from, ticket)); slot;
         slot = map_next(map, slot)) {
        const struct waiter *found = slot->value.pointer;
        if (found->ticket == ticket && found->from.peer == from.peer &&
            found->from.desk == from.desk)
            return slot;
    }
    return NULL;
}

struct waiter *waiters_find(const struct waiters *waiters, struct desk_address from,
                            uint64_t ticket)
{
    struct map_slot *slot = find_ticket(waiters, from, ticket);
    return slot ? slot->value.pointer : NULL;
}

/* A move's second name is where the job goes. */
static size_t count_sources(const struct operation *operation)
{
    size_t count = message_count_items(operation->names);
    return operation->code == OPERATION_MOVE ? MIN(count, 1) : count;
}

size_t waiters_cost(const struct operation *operation)
{
    size_t each = sizeof(struct place) + sizeof(struct line) + 4 * sizeof(struct map_slot);
    return sizeof(struct waiter) + count_sources(operation) * each + 2 * operation->names.size;
}

struct waiter *waiters_add(struct waiters *waiters, struct desk_address from, uint64_t ticket,
                           const struct operation *operation)
{
    size_t count = count_sources(operation);
    struct slice names = operation->names;
    struct waiter *waiter = memory_new(sizeof(*waiter) + count * sizeof(struct place) + names.size);
    *waiter = (struct waiter){
        .from = from, .ticket = ticket, .operation = *operation, .place_count = count};
    waiter->operation.names.data = memcpy(waiter->places + count, names.data, names.size);
    waiter->operation.values = SLICE("");

    for (struct place *place = waiter->places; place < waiter->places + count; place++) {
        struct list_name name = {.database = operation->database};
        message_next_item(&names, &name.bytes);
        *place = (struct place){.line = find_or_add_line(waiters, name), .waiter = waiter};
        list_append(&place->line->places, &place->link);
    }
    waiters->memory += waiters_cost(operation);
    list_append(&waiters->all, &waiter->link);
    map_add(&waiters->by_ticket, hash_ticket(waiters, from, ticket),
            (union map_value){.pointer = waiter});
    return waiter;
}

void waiters_remove(struct waiters *waiters, struct waiter *waiter)
{
    for (size_t i = 0; i < waiter->place_count; i++) {
        struct line *line = waiter->places[i].line;
        list_remove(&waiter->places[i].link);
        if (!list_is_empty(&line->places))
            continue;
        map_remove(&waiters->lines, find_line(waiters, name_of(line)));
        list_remove(&line->ready_link);
        free(line);
    }
    map_remove(&waiters->by_ticket, find_ticket(waiters, waiter->from, waiter->ticket));
    waiters->memory -= waiters_cost(&waiter->operation);
    list_remove(&waiter->link);
    free(waiter);
}

void waiters_remove_peer(struct waiters *waiters, uint64_t peer)
{
    LIST_FOR_EACH (link, &waiters->all)
        if (waiter_of(link)->from.peer == peer)
            waiters_remove(waiters, waiter_of(link));
}

static void mark_ready(struct waiters *waiters, struct line *line)
{
    if (!list_is_linked(&line->ready_link))
        list_append(&waiters->ready, &line->ready_link);
}

void waiters_set_absent(struct waiters *waiters, uint64_t peer, bool is_absent)
{
    LIST_FOR_EACH (link, &waiters->all) {
        struct waiter *waiter = waiter_of(link);
        if (waiter->from.peer != peer)
            continue;
        waiter->is_absent = is_absent;
        for (size_t i = 0; i < waiter->place_count && !is_absent; i++)
            mark_ready(waiters, waiter->places[i].line);
    }
}

void waiters_on_push(struct waiters *waiters, struct list_name name)
{
    struct map_slot *slot = waiters->lines.count > 0 ? find_line(waiters, name) : NULL;
    if (slot)
        mark_ready(waiters, slot->value.pointer);
}

struct waiter *waiters_next(struct waiters *waiters)
{
    for (; !list_is_empty(&waiters->ready); waiters_on_empty(waiters)) {
        struct line *line = CONTAINER_OF(waiters->ready.next, struct line, ready_link);
        LIST_FOR_EACH (link, &line->places) {
            struct waiter *waiter = CONTAINER_OF(link, struct place, link)->waiter;
            if (!waiter->is_absent)
                return waiter;
        }
    }
    return NULL;
}

void waiters_on_empty(struct waiters *waiters)
{
    list_pop(&waiters->ready);
}
