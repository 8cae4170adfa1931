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

/* What a batch is called on every member. It follows the last record. A batch that stays on its
 * node has a zeroed one. */
struct stamp {
    uint64_t source;   /* the worker that made it: a random number */
    uint64_t sequence; /* from 1 */
};

#define STAMP_SIZE (2 * sizeof(uint64_t))

static inline void stamp_append(struct buffer *out, struct stamp stamp)
{
    char *at = put_integer(buffer_extend(out, STAMP_SIZE), stamp.source, sizeof(uint64_t));
    put_integer(at, stamp.sequence, sizeof(uint64_t));
}

static inline struct stamp stamp_decode(struct decoder *in)
{
    uint64_t source = decode_u64(in);
    return (struct stamp){source, decode_u64(in)};
}

/* Takes the stamp off the end of a batch, which leaves its records. */
static inline struct stamp stamp_take(struct slice *batch)
{
    size_t size = MIN(batch->size, STAMP_SIZE);
    batch->size -= size;
    return stamp_decode(&(struct decoder){.rest = {batch->data + batch->size, size}});
}

static inline void record_append(struct buffer *records, const struct record *record)
{
    size_t size = record->bulks.size > 0
                      ? record->bulks.size
                      : reply_bulk_size(record->name.size) + reply_bulk_size(record->body.size);
    /* With room for the stamp, or adding that would copy a large record again. */
    char *at = buffer_reserve(records, RECORD_HEADER_SIZE + size + STAMP_SIZE);
    records->size += RECORD_HEADER_SIZE + size;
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
