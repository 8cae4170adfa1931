/* A record is one call of a function that every worker of every member runs, and a batch is a run
 * of them. The encoding crosses the bus. It grows by new functions and kinds: a member passes over
 * a record that it does not know, and counts zero for it. */
#pragma once

#include "common/codec.h"
#include "server/resp/reply.h"

/* Encoded as u8 function, u8 kind, u32 size of the name, u32 size of the body, and `bulks`. */
struct record {
    uint8_t function;
    uint8_t kind; /* this and the next two are the function's arguments */
    struct slice name;
    struct slice body;
    /* Both as RESP's bulk strings, which is how a publisher sends them and a subscriber gets them.
     * Who appends a record may leave this empty. */
    struct slice bulks;
};

#define RECORD_HEADER_SIZE (2 * sizeof(uint8_t) + 2 * sizeof(uint32_t))

static inline void record_append(struct buffer *records, const struct record *record)
{
    size_t size = record->bulks.size > 0
                      ? record->bulks.size
                      : reply_bulk_size(record->name.size) + reply_bulk_size(record->body.size);
    char *at = buffer_extend(records, RECORD_HEADER_SIZE + size);
    at = put_integer(at, record->function, sizeof(uint8_t));
    at = put_integer(at, record->kind, sizeof(uint8_t));
    at = put_integer(at, record->name.size, sizeof(uint32_t));
    at = put_integer(at, record->body.size, sizeof(uint32_t));
    if (record->bulks.size > 0)
        slice_copy(at, record->bulks);
    else
        reply_put_bulk(reply_put_bulk(at, record->name), record->body);
}

/* Takes the first record off `records`. Returns false at the end, or at a malformed one. */
ALWAYS_INLINE static inline bool record_next(struct slice *records, struct record *record)
{
    if (records->size < RECORD_HEADER_SIZE)
        return false;
    struct decoder header = {.rest = slice_take(records, RECORD_HEADER_SIZE)};
    record->function = decode_u8(&header);
    record->kind = decode_u8(&header);
    size_t name_size = decode_u32(&header);
    size_t body_size = decode_u32(&header);
    size_t name_end = reply_bulk_size(name_size);
    size_t body_end = name_end + reply_bulk_size(body_size);
    if (MAX(MAX(name_size, body_size), body_end) > records->size) {
        records->size = 0;
        return false;
    }
    record->name = (struct slice){records->data + name_end - 2 - name_size, name_size};
    record->body = (struct slice){records->data + body_end - 2 - body_size, body_size};
    record->bulks = slice_take(records, body_end);
    return true;
}
