#include "server/store/keys/node_cache.h"

#include "common/hash.h"
#include "common/memory.h"
#include "server/store/disk/store_space.h"

#define MAX_UNCHANGED_NODES 1024
#define WRITE_WORK 4

/* Only the ends of ids differ, and we choose both parts. */
static uint64_t hash_of(const struct record_key *key)
{
    return hash_number(hash_number(record_key_owner(key)) + record_key_number(key));
}

static void add(struct node_cache *cache, struct tree_node *node)
{
    cache->nodes =
        memory_grow(cache->nodes, &cache->capacity, cache->count + 1, sizeof(struct tree_node *));
    cache->nodes[cache->count++] = node;
    map_add(&cache->by_key, hash_of(&node->key), (union map_value){.pointer = node});
}

void node_cache_clear(struct node_cache *cache, bool should_save)
{
    for (size_t i = 0; i < cache->count; i++) {
        if (should_save && cache->nodes[i]->is_changed)
            tree_node_save(cache->nodes[i], cache->records);
        free(cache->nodes[i]);
    }
    free(cache->nodes);
    cache->nodes = NULL;
    cache->count = cache->capacity = cache->changed_count = 0;
    map_fini(&cache->by_key);
}

void node_cache_trim(struct node_cache *cache)
{
    size_t count = cache->count;
    cache->work++;
    if (count - cache->changed_count < MAX_UNCHANGED_NODES + cache->changed_count / 4)
        return;
    map_fini(&cache->by_key);
    cache->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (cache->nodes[i]->is_changed)
            add(cache, cache->nodes[i]);
        else
            free(cache->nodes[i]);
    }
}

struct tree_node *node_cache_get(struct node_cache *cache, struct record_key key)
{
    const struct map *map = &cache->by_key;
    for (struct map_slot *slot = map_first(map, hash_of(&key)); slot; slot = map_next(map, slot))
        if (memcmp(&((struct tree_node *)slot->value.pointer)->key, &key, sizeof(key)) == 0)
            return slot->value.pointer;
    struct tree_node *node = memory_new(sizeof(*node));
    tree_node_load(node, cache->records, key);
    add(cache, node);
    return node;
}

struct tree_node *node_cache_create(struct node_cache *cache, struct record_key key)
{
    struct tree_node *node = memory_new(sizeof(*node));
    tree_node_init(node, key);
    add(cache, node);
    node_cache_touch(cache, node);
    return node;
}

void node_cache_touch(struct node_cache *cache, struct tree_node *node)
{
    if (node->is_changed)
        return;
    node->is_changed = true;
    cache->changed_count++;
    cache->changed_size += tree_node_size(node);
    cache->work += WRITE_WORK;
    records_space(cache->records)->rewritten_size += NODE_REWRITE_COST;
}
