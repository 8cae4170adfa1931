#include "common/glob_tree.h"

#include "common/memory.h"

void glob_tree_init(struct glob_node *root)
{
    *root = (struct glob_node){0};
    list_init(&root->entries);
}

/* Either part may lie in the old label. */
static void set_label(struct glob_node *node, struct slice front, struct slice back)
{
    size_t size = front.size + back.size;
    char *label = memory_new(size);
    memcpy(label, front.data, front.size);
    memcpy(label + front.size, back.data, back.size);
    free((void *)node->label.data);
    node->label = (struct slice){label, size};
    node->ends_in_star = label[size - 1] == '*';
}

static void attach(struct glob_node *parent, struct glob_node *child)
{
    uint8_t first = (uint8_t)child->label.data[0];
    map_add(&parent->children, first, (union map_value){.pointer = child});
    parent->child_bytes[first / 64] |= UINT64_C(1) << first % 64;
    child->parent = parent;
}

static void detach(struct glob_node *child)
{
    struct glob_node *parent = child->parent;
    uint8_t first = (uint8_t)child->label.data[0];
    map_remove(&parent->children, map_first(&parent->children, first));
    parent->child_bytes[first / 64] &= ~(UINT64_C(1) << first % 64);
}

static struct glob_node *add_child(struct glob_node *parent, struct slice label)
{
    struct glob_node *child = NEW(struct glob_node);
    list_init(&child->entries);
    set_label(child, label, SLICE(""));
    attach(parent, child);
    return child;
}

/* Moves the first `size` bytes of the label to a new node above, and returns that. */
static struct glob_node *split(struct glob_node *node, size_t size)
{
    struct slice rest = node->label;
    detach(node);
    struct glob_node *above = add_child(node->parent, slice_take(&rest, size));
    set_label(node, rest, SLICE(""));
    attach(above, node);
    return above;
}

static size_t shared_size(struct slice a, struct slice b)
{
    size_t size = 0;
    while (size < MIN(a.size, b.size) && a.data[size] == b.data[size])
        size++;
    return size;
}

/* A child whose whole label begins `outline`, made if need be. */
static struct glob_node *reach_child(struct glob_node *node, struct slice outline)
{
    if (glob_node_has_child(node, outline.data[0])) {
        struct glob_node *child = glob_node_child(node, outline.data[0]);
        size_t shared = shared_size(child->label, outline);
        return shared < child->label.size ? split(child, shared) : child;
    }
    const char *star = memchr(outline.data, '*', outline.size);
    if (star)
        outline.size = (size_t)(star - outline.data) + 1;
    return add_child(node, outline);
}

struct glob_node *glob_tree_reach(struct glob_node *root, struct slice outline)
{
    struct glob_node *node = root;
    while (outline.size > 0) {
        node = reach_child(node, outline);
        slice_take(&outline, node->label.size);
    }
    return node;
}

static bool is_needed(const struct glob_node *node)
{
    uint32_t least_children = node->ends_in_star ? 1 : 2;
    return !node->parent || !list_is_empty(&node->entries) ||
           node->children.count >= least_children;
}

void glob_tree_prune(struct glob_node *node)
{
    while (!is_needed(node)) {
        struct glob_node *parent = node->parent;
        detach(node);
        if (node->children.count == 1) {
            struct glob_node *heir = map_walk(&node->children, NULL)->value.pointer;
            detach(heir);
            set_label(heir, node->label, heir->label);
            attach(parent, heir);
        }
        free((void *)node->label.data);
        free(node);
        node = parent;
    }
}
