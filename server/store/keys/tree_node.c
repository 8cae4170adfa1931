#include "server/store/keys/tree_node.h"

#include <errno.h>

#include "common/codec.h"

void tree_node_init(struct tree_node *node, struct record_key key)
{
    node->key = key;
    node->is_stored = node->is_changed = false;
    node->savepoint = 0;
    node->level = 0;
    node->count = 0;
    node->starts[0] = 0;
}

static bool decode(struct tree_node *node, struct decoder in)
{
    node->level = decode_u8(&in);
    size_t count = decode_integer(&in, sizeof(uint16_t));
    struct slice ends = decode_raw(&in, count * sizeof(uint16_t));
    if (in.failed || count == 0 || count > NODE_MAX_CELLS || in.rest.size > STORE_MAX_VALUE_SIZE)
        return false;
    memcpy(node->starts + 1, ends.data, ends.size);
    bool is_sound = true;
    for (size_t i = 1; i <= count; i++) {
        node->starts[i] = le16toh(node->starts[i]);
        is_sound &= (size_t)(node->starts[i] - node->starts[i - 1]) <= NODE_MAX_CELL_SIZE;
    }
    if (!is_sound || node->starts[count] != in.rest.size)
        return false;
    memcpy(node->cells, in.rest.data, in.rest.size);
    node->count = count;
    return true;
}

void tree_node_load(struct tree_node *node, struct records *records, struct record_key key)
{
    struct decoder in = {0};
    tree_node_init(node, key);
    node->is_stored = records_get(records, record_key_slice(&key), &in.rest);
    if (node->is_stored && !decode(node, in)) {
        records_fail(records, -EBADMSG);
        tree_node_init(node, key);
    }
}

void tree_node_save(struct tree_node *node, struct records *records)
{
    CHECK(!tree_node_is_overfull(node));
    if (node->count > 0) {
        char value[STORE_MAX_VALUE_SIZE];
        char *at = put_integer(value, node->level, sizeof(uint8_t));
        at = put_integer(at, node->count, sizeof(uint16_t));
        for (size_t i = 1; i <= node->count; i++)
            at = put_integer(at, node->starts[i], sizeof(uint16_t));
        memcpy(at, node->cells, node->starts[node->count]);
        records_put(records, record_key_slice(&node->key),
                    (struct slice){value, tree_node_size(node)});
    } else if (node->is_stored) {
        records_delete(records, record_key_slice(&node->key));
    }
    node->is_stored = node->count > 0;
    node->is_changed = false;
}

/* A fixed number, so that the compiler makes it one instruction. */
static void shift(uint16_t *starts, uint16_t distance)
{
    for (size_t i = 0; i < NODE_STARTS_AT_ONCE; i++)
        starts[i] += distance;
}

/* Puts `added` cells of `size` bytes together in the place of `removed` ones. */
static void make_room(struct tree_node *node, size_t first, size_t removed, size_t added,
                      size_t size)
{
    size_t from = node->starts[first + removed], to = node->starts[first] + size;
    uint16_t start = node->starts[first];
    memmove(node->cells + to, node->cells + from, node->starts[node->count] - from);
    memmove(node->starts + first + added, node->starts + first + removed,
            (node->count + 1 - first - removed) * sizeof(uint16_t));
    node->count += added - removed;
    for (size_t i = first + added, last = node->count; i <= last; i += NODE_STARTS_AT_ONCE)
        shift(node->starts + i, (uint16_t)(to - from));
    node->starts[first] = start;
}

void tree_node_insert(struct tree_node *node, size_t index, struct slice cell)
{
    CHECK(cell.size <= NODE_MAX_CELL_SIZE && !tree_node_is_overfull(node));
    make_room(node, index, 0, 1, cell.size);
    slice_copy(node->cells + node->starts[index], cell);
}

void tree_node_remove(struct tree_node *node, size_t first, size_t count)
{
    make_room(node, first, count, 0, 0);
}

void tree_node_copy(struct tree_node *to, const struct tree_node *from, size_t first, size_t count)
{
    to->level = from->level;
    to->count = count;
    for (size_t i = 0; i <= to->count; i++)
        to->starts[i] = (uint16_t)(from->starts[first + i] - from->starts[first]);
    memcpy(to->cells, from->cells + from->starts[first], to->starts[to->count]);
}

size_t tree_node_middle(const struct tree_node *node)
{
    size_t total = tree_node_size(node) - NODE_HEAD_SIZE;
    size_t best = 1, least = SIZE_MAX;
    for (size_t i = 1; i < node->count; i++) {
        size_t left = node->starts[i] + i * sizeof(uint16_t);
        if (MAX(left, total - left) < least) {
            least = MAX(left, total - left);
            best = i;
        }
    }
    return best;
}
