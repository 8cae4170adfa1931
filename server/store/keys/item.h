/* A value of any size, in a form that fits in one record.
 *
 * Whole pieces of 4,048 bytes are cut off the front of the value and get a record each. Thus the
 * store never needs adjacent free pages for a value, and a value changes lists without being
 * copied.
 *
 *     piece   key    'v', 3 zero bytes, u64 owner (from 1), u64 index (from 0)
 *             value  the bytes
 *     item    u16 tag, [u64 owner, u32 count of pieces], the rest of the value, u16 tag again
 *
 * The tag is the size of the whole item, plus 0x8000 if the part in brackets is there. */
#pragma once

#include "common/codec.h"
#include "server/store/disk/records.h"

#define ITEM_PIECE_SIZE ((size_t)4048)
#define ITEM_TAG_SIZE sizeof(uint16_t)
#define ITEM_HAS_PIECES 0x8000
#define ITEM_MAX_OVERHEAD (2 * ITEM_TAG_SIZE + sizeof(uint64_t) + sizeof(uint32_t))
#define ITEM_MAX_SIZE (ITEM_MAX_OVERHEAD + ITEM_PIECE_SIZE - 1)

/* Stores the pieces of `value`, and returns its item, which lies in `out`. */
struct slice item_create(struct records *records, struct slice value, struct buffer *out);

/* Deletes the item's pieces. `item` must not point into the store. */
void item_destroy(struct records *records, struct slice item);

/* Returns the value, which lies in `item` or in `scratch`. */
struct slice item_read(struct records *records, struct slice item, struct buffer *scratch);

size_t item_value_size(struct slice item);

bool item_equals(struct records *records, struct slice item, struct slice value);

/* Whether `bytes` starts with a well-formed item. */
bool item_is_at(struct slice bytes);

/* A generous estimate of what a value of this size takes up in the store. */
size_t item_cost(size_t value_size);

static inline size_t item_tag(const char *tag)
{
    return decode_integer(&(struct decoder){.rest = {tag, ITEM_TAG_SIZE}}, ITEM_TAG_SIZE);
}

/* The size of the item that has either of its tags at `tag`. */
static inline size_t item_size(const char *tag)
{
    return item_tag(tag) % ITEM_HAS_PIECES;
}
