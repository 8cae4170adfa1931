#include "server/store/types/dict.h"

#include <xxhash.h>

#include "common/codec.h"

#define DIGEST_SIZE 6

/* Fields that collide cost nothing more than a longer step of a scan. */
static struct slice key_of(struct tree tree, struct slice field)
{
    struct buffer *key = &tree.keyspace->item;
    key->size = 0;
    big_endian_write(buffer_extend(key, DIGEST_SIZE), DIGEST_SIZE,
                     XXH3_64bits(field.data, field.size));
    buffer_append(key, field);
    return buffer_slice(key);
}

bool dict_get(struct tree tree, struct slice field, struct slice *value)
{
    return tree_get(tree, key_of(tree, field), value);
}

bool dict_put(struct tree tree, struct slice field, struct slice value)
{
    return tree_put(tree, key_of(tree, field), value);
}

bool dict_remove(struct tree tree, struct slice field)
{
    return tree_remove(tree, key_of(tree, field));
}

struct walk {
    tree_visitor *visit;
    void *context;
    uint64_t left; /* before it stops at the next digest */
    uint64_t digest;
    uint64_t next_cursor;
};

static bool on_entry(void *context, struct slice key, struct slice value)
{
    struct walk *walk = context;
    struct slice start = slice_take(&key, MIN(key.size, DIGEST_SIZE));
    uint64_t digest = big_endian_read(start.data, start.size);
    if (walk->left == 0 && digest != walk->digest) {
        walk->next_cursor = digest;
        return false;
    }
    walk->left -= walk->left > 0;
    walk->digest = digest;
    return walk->visit(walk->context, key, value);
}

void dict_visit(struct tree tree, struct span span, tree_visitor *visit, void *context)
{
    tree_visit(tree, span, on_entry, &(struct walk){visit, context, .left = UINT64_MAX});
}

uint64_t dict_scan(struct tree tree, uint64_t cursor, size_t count, tree_visitor *visit,
                   void *context)
{
    if (cursor >> 8 * DIGEST_SIZE != 0)
        return 0;
    char digest[DIGEST_SIZE];
    big_endian_write(digest, sizeof(digest), cursor);
    struct span span = {tree_rank(tree, (struct slice){digest, sizeof(digest)}), UINT64_MAX, false};
    struct walk walk = {visit, context, .left = MAX(count, 1)};
    tree_visit(tree, span, on_entry, &walk);
    return walk.next_cursor;
}

bool dict_key_put(struct key *key, enum key_type type, struct slice field, struct slice value)
{
    if (!key_exists(key))
        key_create(key, type);
    bool is_new = dict_put(tree_of(key, DICT_ROOT), field, value);
    key->record.length += is_new;
    if (is_new || type == TYPE_HASH)
        key_touch(key);
    return is_new;
}

bool dict_key_remove(struct key *key, struct slice field)
{
    if (!dict_remove(tree_of(key, DICT_ROOT), field))
        return false;
    key_touch(key);
    if (--key->record.length == 0)
        key_forget(key);
    return true;
}

static void destroy(struct keyspace *keyspace, const struct key_record *record)
{
    tree_destroy((struct tree){keyspace, record_key_at(record->id, DICT_ROOT)}, record->type, 0);
}

static bool reclaim(struct keyspace *keyspace, struct garbage garbage, uint64_t work)
{
    return tree_reclaim(keyspace, garbage, work, NULL, NULL);
}

static uint64_t measure(struct key *key)
{
    return tree_measure(tree_of(key, DICT_ROOT));
}

const struct key_methods hash_methods = {"hash", destroy, reclaim, measure, NULL, NULL};
const struct key_methods set_methods = {"set", destroy, reclaim, measure, NULL, NULL};
