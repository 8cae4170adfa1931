#include <errno.h>

#include "common/codec.h"
#include "server/store/types/cell.h"
#include "server/store/types/tree_path.h"

struct tree_child tree_child_at(const struct tree_node *node, size_t index)
{
    uint64_t words[2] = {0};
    if (node->starts[index + 1] >= sizeof(words))
        memcpy(words, node->cells + node->starts[index + 1] - sizeof(words), sizeof(words));
    return (struct tree_child){le64toh(words[0]), le64toh(words[1])};
}

struct tree_node *tree_load_child(struct keyspace *keyspace, const struct tree_node *node,
                                  size_t index)
{
    struct tree_node *child = node_cache_get(
        &keyspace->nodes, record_key_at(node->key, tree_child_at(node, index).number));
    if (child->count > 0 && child->level + 1 == node->level && node->level < TREE_MAX_DEPTH)
        return child;
    records_fail(keyspace->records, -EBADMSG);
    return NULL;
}

uint64_t tree_count_below(const struct tree_node *node, size_t cell_count)
{
    uint64_t count = node->level == 0 ? cell_count : 0;
    for (size_t i = 0; node->level > 0 && i < cell_count; i++)
        count += tree_child_at(node, i).count;
    return count;
}

static struct tree_node *load_root(struct tree tree)
{
    node_cache_trim(&tree.keyspace->nodes);
    return node_cache_get(&tree.keyspace->nodes, tree.root);
}

/* The first cell from `low` on whose key is not below `key`. */
static size_t search(struct keyspace *keyspace, const struct tree_node *node, size_t low,
                     struct slice key, bool *is_equal)
{
    *is_equal = false;
    for (size_t high = node->count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = cell_compare(keyspace, tree_node_cell(node, middle), key);
        if (order == 0) {
            *is_equal = true;
            return middle;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool tree_seek_key(struct tree tree, struct slice key, struct tree_path *path)
{
    struct tree_node *node = load_root(tree);
    for (path->leaf = 0;; path->leaf++) {
        bool is_leaf = node->level == 0, is_equal;
        size_t index = search(tree.keyspace, node, is_leaf ? 0 : 1, key, &is_equal);
        if (!is_leaf && !is_equal)
            index--;
        path->steps[path->leaf] = (struct tree_step){node, index};
        if (is_leaf || !(node = tree_load_child(tree.keyspace, node, index)))
            return is_leaf && is_equal;
    }
}

bool tree_seek_rank(struct tree tree, uint64_t rank, struct tree_path *path)
{
    struct tree_node *node = load_root(tree);
    for (path->leaf = 0; node->level > 0; path->leaf++) {
        size_t index = 0;
        for (uint64_t count; index < node->count; index++, rank -= count)
            if (rank < (count = tree_child_at(node, index).count))
                break;
        path->steps[path->leaf] = (struct tree_step){node, index};
        if (index == node->count || !(node = tree_load_child(tree.keyspace, node, index)))
            return false;
    }
    path->steps[path->leaf] = (struct tree_step){node, rank};
    return rank < node->count;
}

uint64_t tree_count(struct tree tree)
{
    const struct tree_node *root = load_root(tree);
    return tree_count_below(root, root->count);
}

bool tree_get(struct tree tree, struct slice key, struct slice *value)
{
    struct tree_path path;
    if (!tree_seek_key(tree, key, &path))
        return false;
    if (value) {
        struct tree_step step = path.steps[path.leaf];
        struct buffer *scratch = &tree.keyspace->value;
        scratch->size = 0;
        struct slice found =
            cell_value(tree.keyspace, tree_node_cell(step.node, step.index), scratch);
        if (scratch->size == 0)
            buffer_append(scratch, found);
        *value = buffer_slice(scratch);
    }
    return true;
}

uint64_t tree_rank(struct tree tree, struct slice key)
{
    struct tree_path path;
    uint64_t rank = 0;
    tree_seek_key(tree, key, &path);
    for (size_t i = 0; i <= path.leaf; i++)
        rank += tree_count_below(path.steps[i].node, path.steps[i].index);
    return rank;
}

/* Copies the next entries, as far as they share a leaf, and takes them off the span. */
static bool take_run(struct tree tree, struct span *span, struct tree_node *run)
{
    struct tree_path path;
    uint64_t rank = span->is_reversed ? span->first + span->count - 1 : span->first;
    if (span->count == 0 || !tree_seek_rank(tree, rank, &path))
        return false;
    struct tree_step step = path.steps[path.leaf];
    size_t count =
        MIN(span->count, span->is_reversed ? step.index + 1 : step.node->count - step.index);
    tree_node_copy(run, step.node, span->is_reversed ? step.index + 1 - count : step.index, count);
    span->first += span->is_reversed ? 0 : count;
    span->count -= count;
    return true;
}

void tree_visit(struct tree tree, struct span span, tree_visitor *visit, void *context)
{
    struct buffer key = {0}, value = {0};
    struct tree_node run;
    bool goes_on = true;
    while (goes_on && take_run(tree, &span, &run)) {
        for (size_t i = 0; goes_on && i < run.count; i++) {
            struct slice cell = tree_node_cell(&run, span.is_reversed ? run.count - 1 - i : i);
            goes_on = visit(context, cell_key(tree.keyspace, cell, &key),
                            cell_value(tree.keyspace, cell, &value));
        }
    }
    buffer_fini(&key);
    buffer_fini(&value);
}

uint64_t tree_measure(struct tree tree)
{
    struct tree_path path;
    uint64_t count = tree_count(tree), size = 0;
    if (!tree_seek_rank(tree, count / 2, &path))
        return 0;
    const struct tree_node *leaf = path.steps[path.leaf].node;
    for (size_t i = 0; i < leaf->count; i++)
        size += cell_full_size(tree_node_cell(leaf, i)) + sizeof(uint16_t);
    return size * count / MAX(leaf->count, 1);
}
