#include "server/store/keys/node_cache.h"

#include "common/hash.h"
#include "common/memory.h"
#include "server/store/disk/store_space.h"

/* Few enough to stay in the processor's cache. */
#define MAX_UNCHANGED_LEAVES 128
#define MAX_UNCHANGED_NODES 1024
#define MAX_SPARE_NODES 512
/* Writing so much counts as reading a record does. */
#define BYTES_PER_WORK 128

/* Only the ends of ids differ, and we choose both parts. */
static uint64_t hash_of(const struct record_key *key)
{
    return hash_number(hash_number(record_key_owner(key)) + record_key_number(key));
}

static void push(struct node_array *array, struct tree_node *node)
{
    array->nodes = memory_grow(array->nodes, &array->capacity, array->count + 1, sizeof(void *));
    array->nodes[array->count++] = node;
}

static void add(struct node_cache *cache, struct tree_node *node)
{
    push(&cache->used, node);
    map_add(&cache->by_key, hash_of(&node->key), (union map_value){.pointer = node});
}

/* The allocator would give their pages back to the kernel, and fault them in again. */
static struct tree_node *allocate(struct node_cache *cache)
{
    return cache->spare.count > 0 ? cache->spare.nodes[--cache->spare.count]
                                  : memory_new(sizeof(struct tree_node));
}

static void release(struct node_cache *cache, struct tree_node *node)
{
    if (cache->spare.count < MAX_SPARE_NODES)
        push(&cache->spare, node);
    else
        free(node);
}

static void keep_for_savepoint(struct node_cache *cache, struct tree_node *node)
{
    if (!cache->has_savepoint || node->savepoint == cache->savepoint)
        return;
    node->savepoint = cache->savepoint;
    if (!node->is_changed)
        return;
    struct tree_node *copy = allocate(cache);
    memcpy(copy, node, offsetof(struct tree_node, cells) + node->starts[node->count]);
    push(&cache->copies, copy);
}

void node_cache_clear(struct node_cache *cache, bool should_save)
{
    for (size_t i = 0; i < cache->used.count; i++) {
        keep_for_savepoint(cache, cache->used.nodes[i]);
        if (should_save && cache->used.nodes[i]->is_changed)
            tree_node_save(cache->used.nodes[i], cache->records);
        release(cache, cache->used.nodes[i]);
    }
    cache->used.count = cache->changed_count = cache->trimmed_count = 0;
    map_fini(&cache->by_key);
}

void node_cache_fini(struct node_cache *cache)
{
    node_cache_clear(cache, false);
    while (cache->spare.count > 0)
        free(allocate(cache));
    free(cache->used.nodes);
    free(cache->spare.nodes);
    free(cache->copies.nodes);
}

/* Branches are used again sooner than leaves. */
void node_cache_trim(struct node_cache *cache)
{
    size_t count = cache->used.count, kept = 0;
    cache->work++;
    if (count - cache->trimmed_count < MAX_UNCHANGED_LEAVES + cache->trimmed_count / 8)
        return;
    bool keeps_branches = count - cache->changed_count < MAX_UNCHANGED_NODES;
    for (size_t i = 0; i < count; i++) {
        struct tree_node *node = cache->used.nodes[i];
        if (node->is_changed || (node->level > 0 && keeps_branches)) {
            cache->used.nodes[kept++] = node;
        } else {
            map_remove_pointer(&cache->by_key, hash_of(&node->key), node);
            release(cache, node);
        }
    }
    cache->used.count = cache->trimmed_count = kept;
}

struct tree_node *node_cache_get(struct node_cache *cache, struct record_key key)
{
    const struct map *map = &cache->by_key;
    for (struct map_slot *slot = map_first(map, hash_of(&key)); slot; slot = map_next(map, slot))
        if (memcmp(&((struct tree_node *)slot->value.pointer)->key, &key, sizeof(key)) == 0)
            return slot->value.pointer;
    struct tree_node *node = allocate(cache);
    tree_node_load(node, cache->records, key);
    add(cache, node);
    return node;
}

struct tree_node *node_cache_create(struct node_cache *cache, struct record_key key)
{
    struct tree_node *node = allocate(cache);
    tree_node_init(node, key);
    add(cache, node);
    node_cache_touch(cache, node);
    return node;
}

void node_cache_touch(struct node_cache *cache, struct tree_node *node)
{
    keep_for_savepoint(cache, node);
    if (node->is_changed)
        return;
    node->is_changed = true;
    cache->changed_count++;
    cache->changed_size += tree_node_size(node);
    cache->work += 2 + tree_node_size(node) / BYTES_PER_WORK;
    records_space(cache->records)->rewritten_size += NODE_REWRITE_COST;
}

void node_cache_begin_savepoint(struct node_cache *cache)
{
    cache->savepoint++;
    cache->has_savepoint = true;
    cache->changed_size_before = cache->changed_size;
}

void node_cache_end_savepoint(struct node_cache *cache, bool should_roll_back)
{
    if (should_roll_back) {
        node_cache_clear(cache, false);
        cache->changed_count = cache->copies.count;
        cache->changed_size = cache->changed_size_before;
    }
    for (size_t i = 0; i < cache->copies.count; i++)
        (should_roll_back ? add : release)(cache, cache->copies.nodes[i]);
    cache->copies.count = 0;
    cache->has_savepoint = false;
}
