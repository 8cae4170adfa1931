#include "server/queue/store/lists_item.h"

#include <errno.h>

#include "server/queue/store/lists_key.h"

#define OWNER_OFFSET 4

struct parts {
    uint64_t owner;
    size_t piece_count;
    struct slice rest;
};

static struct parts take_apart(struct slice item)
{
    struct decoder in = {.rest = {item.data + ITEM_TAG_SIZE, item.size - 2 * ITEM_TAG_SIZE}};
    struct parts parts = {0};
    if (item_tag(item.data) & ITEM_HAS_PIECES) {
        parts.owner = decode_u64(&in);
        parts.piece_count = decode_u32(&in);
    }
    parts.rest = in.rest;
    return parts;
}

static struct lists_key piece_key(uint64_t owner, size_t index)
{
    struct lists_key key = {.prefix = "v"};
    big_endian_write(key.prefix + OWNER_OFFSET, sizeof(owner), owner);
    return lists_key_at(key, index);
}

static uint64_t unused_owner(struct store *store)
{
    struct lists_key last = piece_key(UINT64_MAX, 0);
    if (!lists_key_seek(store, &last, OWNER_OFFSET, STORE_BACKWARD, NULL))
        return 1;
    return big_endian_read(last.prefix + OWNER_OFFSET, sizeof(uint64_t)) + 1;
}

/* Takes the pieces off `value`, and appends the reference to them. */
static void put_pieces(struct store *store, struct slice *value, struct buffer *out)
{
    uint64_t owner = unused_owner(store);
    uint32_t count = 0;
    while (value->size >= ITEM_PIECE_SIZE) {
        struct lists_key key = piece_key(owner, count++);
        store_put(store, lists_key_slice(&key), slice_take(value, ITEM_PIECE_SIZE));
    }
    encode_u64(out, owner);
    encode_u32(out, count);
}

static bool get_piece(struct store *store, uint64_t owner, size_t index, struct slice *piece)
{
    struct lists_key key = piece_key(owner, index);
    if (store_get(store, lists_key_slice(&key), piece))
        return true;
    store_fail(store, -EBADMSG);
    return false;
}

struct slice item_create(struct store *store, struct slice value, struct buffer *out)
{
    bool has_pieces = value.size >= ITEM_PIECE_SIZE;
    size_t tag = value.size % ITEM_PIECE_SIZE +
                 (has_pieces ? ITEM_MAX_OVERHEAD + ITEM_HAS_PIECES : 2 * ITEM_TAG_SIZE);
    out->size = 0;
    encode_integer(out, tag, ITEM_TAG_SIZE);
    if (has_pieces)
        put_pieces(store, &value, out);
    buffer_append(out, value);
    encode_integer(out, tag, ITEM_TAG_SIZE);
    return buffer_slice(out);
}

void item_destroy(struct store *store, struct slice item)
{
    struct parts parts = take_apart(item);
    for (size_t index = 0; index < parts.piece_count; index++) {
        struct lists_key key = piece_key(parts.owner, index);
        store_delete(store, lists_key_slice(&key));
    }
}

struct slice item_read(struct store *store, struct slice item, struct buffer *scratch)
{
    struct parts parts = take_apart(item);
    if (parts.piece_count == 0)
        return parts.rest;
    struct slice piece;
    scratch->size = 0;
    for (size_t i = 0; i < parts.piece_count && get_piece(store, parts.owner, i, &piece); i++)
        buffer_append(scratch, piece);
    buffer_append(scratch, parts.rest);
    return buffer_slice(scratch);
}

bool item_equals(struct store *store, struct slice item, struct slice value)
{
    struct parts parts = take_apart(item);
    if (parts.piece_count * ITEM_PIECE_SIZE + parts.rest.size != value.size)
        return false;
    struct slice piece;
    for (size_t index = 0; index < parts.piece_count; index++)
        if (!get_piece(store, parts.owner, index, &piece) ||
            !slice_equal(piece, slice_take(&value, ITEM_PIECE_SIZE)))
            return false;
    return slice_equal(parts.rest, value);
}

bool item_is_at(struct slice bytes)
{
    if (bytes.size < ITEM_TAG_SIZE)
        return false;
    size_t size = item_size(bytes.data);
    return size >= 2 * ITEM_TAG_SIZE && size <= MIN(bytes.size, ITEM_MAX_SIZE) &&
           item_tag(bytes.data + size - ITEM_TAG_SIZE) == item_tag(bytes.data);
}

size_t item_cost(size_t value_size)
{
    /* A piece takes a page and its key's share of another; a page of items may be half empty. */
    size_t piece_cost = 4 * KIB + 128;
    return value_size / ITEM_PIECE_SIZE * piece_cost +
           2 * (value_size % ITEM_PIECE_SIZE + ITEM_MAX_OVERHEAD);
}
