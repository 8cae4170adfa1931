#include "server/store/keys/item.h"

#include <errno.h>

#include "server/store/keys/record_key.h"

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

static struct record_key piece_key(uint64_t owner, size_t index)
{
    return record_key_of('v', owner, index);
}

static uint64_t unused_owner(struct records *records)
{
    struct record_key last = piece_key(UINT64_MAX, 0);
    if (!record_key_seek(records, &last, RECORD_TAG_SIZE, SEEK_BACKWARD, NULL))
        return 1;
    return record_key_owner(&last) + 1;
}

/* Takes the pieces off `value`, and appends the reference to them. */
static void put_pieces(struct records *records, struct slice *value, struct buffer *out)
{
    uint64_t owner = unused_owner(records);
    uint32_t count = 0;
    while (value->size >= ITEM_PIECE_SIZE) {
        struct record_key key = piece_key(owner, count++);
        records_put(records, record_key_slice(&key), slice_take(value, ITEM_PIECE_SIZE));
    }
    encode_u64(out, owner);
    encode_u32(out, count);
}

static bool get_piece(struct records *records, uint64_t owner, size_t index, struct slice *piece)
{
    struct record_key key = piece_key(owner, index);
    if (records_get(records, record_key_slice(&key), piece))
        return true;
    records_fail(records, -EBADMSG);
    return false;
}

struct slice item_create(struct records *records, struct slice value, struct buffer *out)
{
    bool has_pieces = value.size >= ITEM_PIECE_SIZE;
    size_t tag = value.size % ITEM_PIECE_SIZE +
                 (has_pieces ? ITEM_MAX_OVERHEAD + ITEM_HAS_PIECES : 2 * ITEM_TAG_SIZE);
    out->size = 0;
    encode_integer(out, tag, ITEM_TAG_SIZE);
    if (has_pieces)
        put_pieces(records, &value, out);
    buffer_append(out, value);
    encode_integer(out, tag, ITEM_TAG_SIZE);
    return buffer_slice(out);
}

void item_destroy(struct records *records, struct slice item)
{
    struct parts parts = take_apart(item);
    for (size_t index = 0; index < parts.piece_count; index++) {
        struct record_key key = piece_key(parts.owner, index);
        records_delete(records, record_key_slice(&key));
    }
}

struct slice item_read(struct records *records, struct slice item, struct buffer *scratch)
{
    struct parts parts = take_apart(item);
    if (parts.piece_count == 0)
        return parts.rest;
    struct slice piece;
    scratch->size = 0;
    for (size_t i = 0; i < parts.piece_count && get_piece(records, parts.owner, i, &piece); i++)
        buffer_append(scratch, piece);
    buffer_append(scratch, parts.rest);
    return buffer_slice(scratch);
}

size_t item_value_size(struct slice item)
{
    struct parts parts = take_apart(item);
    return parts.piece_count * ITEM_PIECE_SIZE + parts.rest.size;
}

bool item_equals(struct records *records, struct slice item, struct slice value)
{
    struct parts parts = take_apart(item);
    if (item_value_size(item) != value.size)
        return false;
    struct slice piece;
    for (size_t index = 0; index < parts.piece_count; index++)
        if (!get_piece(records, parts.owner, index, &piece) ||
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
