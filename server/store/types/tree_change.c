#include "common/codec.h"
#include "server/store/disk/store_space.h"
#include "server/store/types/cell.h"
#include "server/store/types/tree_path.h"

/* A node is often half empty, and takes a whole page. */
#define GROWTH_COST_FACTOR 3

static void touch(struct keyspace *keyspace, struct tree_node *node)
{
    node_cache_touch(&keyspace->nodes, node);
    keyspace->change_count++;
}

static struct tree_node *create_node(struct tree tree)
{
    return node_cache_create(&tree.keyspace->nodes,
                             record_key_at(tree.root, keyspace_new_number(tree.keyspace)));
}

static void add_to_count(struct tree_step step, uint64_t change)
{
    put_integer(step.node->cells + step.node->starts[step.index + 1] - sizeof(uint64_t),
                tree_child_at(step.node, step.index).count + change, sizeof(uint64_t));
}

/* Touches the path as far as step `last`, and adds `change` to the counts above that. */
static void recount(struct keyspace *keyspace, const struct tree_path *path, size_t last,
                    uint64_t change)
{
    for (size_t i = 0; i < last && change != 0; i++) {
        touch(keyspace, path->steps[i].node);
        add_to_count(path->steps[i], change);
    }
    touch(keyspace, path->steps[last].node);
}

static void insert_child(struct keyspace *keyspace, struct tree_step at, struct slice key,
                         const struct tree_node *child)
{
    char value[TREE_CHILD_SIZE];
    struct cell_buffer cell;
    put_integer(put_integer(value, record_key_number(&child->key), sizeof(uint64_t)),
                tree_count_below(child, child->count), sizeof(uint64_t));
    tree_node_insert(at.node, at.index,
                     cell_create(keyspace, key, (struct slice){value, sizeof(value)}, &cell));
}

/* Moves all that the root has to a new child. */
static void grow(struct tree tree, struct tree_path *path)
{
    struct tree_node *root = path->steps[0].node, *child = create_node(tree);
    tree_node_copy(child, root, 0, root->count);
    tree_node_remove(root, 0, root->count);
    root->level++;
    insert_child(tree.keyspace, (struct tree_step){root, 0}, SLICE(""), child);
    path->steps[1].node = child;
    path->steps[0].index = 0;
}

/* The shortest start of `right` that is above `left`. */
static struct slice separator_of(struct slice left, struct slice right)
{
    size_t size = 0;
    while (size < MIN(left.size, right.size) && left.data[size] == right.data[size])
        size++;
    return (struct slice){right.data, MIN(size + 1, right.size)};
}

static void split(struct tree tree, struct tree_step parent, struct tree_node *left, size_t at)
{
    struct keyspace *keyspace = tree.keyspace;
    struct tree_node *right = create_node(tree);
    struct buffer left_key = {0}, right_key = {0};
    tree_node_copy(right, left, at, left->count - at);
    tree_node_remove(left, at, right->count);
    struct slice key = cell_key(keyspace, tree_node_cell(right, 0), &right_key);
    if (left->level == 0)
        key = separator_of(cell_key(keyspace, tree_node_cell(left, at - 1), &left_key), key);
    touch(keyspace, parent.node);
    add_to_count(parent, -tree_count_below(right, right->count));
    insert_child(keyspace, (struct tree_step){parent.node, parent.index + 1}, key, right);
    buffer_fini(&left_key);
    buffer_fini(&right_key);
}

/* Entries that come in order leave full nodes behind. */
static void split_overfull(struct tree tree, struct tree_path *path)
{
    bool is_at_end = true;
    for (size_t i = 0; i <= path->leaf; i++)
        is_at_end &= path->steps[i].index + 1 == path->steps[i].node->count;
    for (size_t i = path->leaf; tree_node_is_overfull(path->steps[i].node); i--) {
        if (i == 0) {
            grow(tree, path);
            i++;
        }
        struct tree_node *node = path->steps[i].node;
        split(tree, path->steps[i - 1], node, is_at_end ? node->count - 1 : tree_node_middle(node));
    }
}

bool tree_put(struct tree tree, struct slice key, struct slice value)
{
    struct keyspace *keyspace = tree.keyspace;
    struct tree_path path;
    struct cell_buffer buffer;
    bool is_new = !tree_seek_key(tree, key, &path);
    struct tree_step step = path.steps[path.leaf];
    struct slice old = is_new ? SLICE("") : tree_node_cell(step.node, step.index);
    if (step.node->level > 0 || (!is_new && cell_holds(old, value)))
        return is_new;

    recount(keyspace, &path, path.leaf, is_new);
    struct slice cell = cell_create(keyspace, key, value, &buffer);
    size_t growth = cell.size - MIN(cell.size, old.size);
    records_space(keyspace->records)->added_size += GROWTH_COST_FACTOR * growth;
    keyspace->nodes.changed_size += growth;
    if (!is_new) {
        cell_destroy(keyspace, old);
        tree_node_remove(step.node, step.index, 1);
    }
    tree_node_insert(step.node, step.index, cell);
    if (tree_node_is_overfull(step.node))
        split_overfull(tree, &path);
    return is_new;
}

/* A root with one child takes its place. */
static void shrink(struct keyspace *keyspace, struct tree_node *root)
{
    struct tree_node *child;
    while (root->level > 0 && root->count == 1 && (child = tree_load_child(keyspace, root, 0))) {
        cell_destroy(keyspace, tree_node_cell(root, 0));
        tree_node_copy(root, child, 0, child->count);
        touch(keyspace, child);
        tree_node_remove(child, 0, child->count);
    }
    if (root->count == 0)
        root->level = 0;
}

/* Removes `count` cells at step `last`, and the nodes that this leaves empty. The path has been
 * recounted. */
static void remove_cells(struct keyspace *keyspace, const struct tree_path *path, size_t last,
                         size_t count)
{
    for (size_t i = last + 1; i-- > 0; count = 1) {
        struct tree_step step = path->steps[i];
        for (size_t cell = step.index; cell < step.index + count; cell++)
            cell_destroy(keyspace, tree_node_cell(step.node, cell));
        tree_node_remove(step.node, step.index, count);
        if (step.node->count > 0)
            break;
    }
    shrink(keyspace, path->steps[0].node);
}

bool tree_remove(struct tree tree, struct slice key)
{
    struct tree_path path;
    if (!tree_seek_key(tree, key, &path))
        return false;
    recount(tree.keyspace, &path, path.leaf, UINT64_MAX);
    remove_cells(tree.keyspace, &path, path.leaf, 1);
    return true;
}

static void tell(struct keyspace *keyspace, struct slice cell, tree_visitor *visit, void *context)
{
    struct buffer key = {0}, value = {0};
    if (visit)
        visit(context, cell_key(keyspace, cell, &key), cell_value(keyspace, cell, &value));
    buffer_fini(&key);
    buffer_fini(&value);
}

static void defer_child(struct keyspace *keyspace, struct tree_step step, enum key_type type,
                        uint8_t part)
{
    uint64_t number = tree_child_at(step.node, step.index).number;
    garbage_defer(keyspace, (struct garbage){type, record_key_at(step.node->key, number), part,
                                             (uint8_t)(step.node->level - 1)});
}

/* The highest step whose child begins where the path ends, and has no more than `count` entries. */
static size_t find_whole_child(const struct tree_path *path, uint64_t count)
{
    size_t last = path->leaf;
    while (last > 0 && path->steps[last].index == 0 &&
           tree_child_at(path->steps[last - 1].node, path->steps[last - 1].index).count <= count)
        last--;
    return last;
}

void tree_remove_span(struct tree tree, struct span span, const struct disposal *disposal)
{
    struct keyspace *keyspace = tree.keyspace;
    struct tree_path path;
    for (uint64_t count; span.count > 0 && tree_seek_rank(tree, span.first, &path);
         span.count -= count) {
        /* Making garbage of a few costs more than it saves. */
        size_t last = span.count > NODE_MAX_CELLS ? find_whole_child(&path, span.count) : path.leaf;
        struct tree_step step = path.steps[last];
        count = last < path.leaf ? tree_child_at(step.node, step.index).count
                                 : MIN(span.count, step.node->count - step.index);
        recount(keyspace, &path, last, -count);
        if (last < path.leaf)
            defer_child(keyspace, step, disposal->type, disposal->part);
        for (size_t i = 0; last == path.leaf && i < count; i++)
            tell(keyspace, tree_node_cell(step.node, step.index + i), disposal->visit,
                 disposal->context);
        remove_cells(keyspace, &path, last, last < path.leaf ? 1 : count);
    }
}

void tree_destroy(struct tree tree, enum key_type type, uint8_t part)
{
    garbage_add(tree.keyspace, (struct garbage){type, tree.root, part, TREE_MAX_DEPTH});
}

bool tree_reclaim(struct keyspace *keyspace, struct garbage garbage, uint64_t work,
                  tree_visitor *visit, void *context)
{
    struct tree_node *node = node_cache_get(&keyspace->nodes, garbage.key);
    if (node->count > 0)
        node_cache_touch(&keyspace->nodes, node);
    /* A branch goes in one step, since a root may still be read until it has gone. */
    while (node->count > 0 && (node->level > 0 || keyspace_work(keyspace) < work)) {
        struct tree_step last = {node, node->count - 1};
        if (node->level > 0)
            defer_child(keyspace, last, garbage.type, garbage.part);
        else
            tell(keyspace, tree_node_cell(node, last.index), visit, context);
        cell_destroy(keyspace, tree_node_cell(node, last.index));
        tree_node_remove(node, last.index, 1);
    }
    keyspace_add_work(keyspace, GARBAGE_PAGE_WORK);
    node->level = 0;
    return node->count == 0;
}
