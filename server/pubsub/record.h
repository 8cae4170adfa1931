/* What a call is made of: a run of records, each a function that every worker of every member runs
 * on its own registry. The encoding crosses the bus. It grows by new functions and kinds: a member
 * passes over a record that it does not know, and counts zero for it. */
#pragma once

#include "common/codec.h"
#include "server/pubsub/topic.h"
#include "server/resp/reply.h"

enum function {
    FUNCTION_PUBLISH = 0,      /* counts the deliveries of `body` to channel `name` */
    FUNCTION_COUNT = 1,        /* counts the subscribers of topic `name` */
    FUNCTION_LIST = 2,         /* names every topic */
    FUNCTION_LIST_MATCHES = 3, /* names the topics that match the pattern `name` */
    FUNCTION_SUMMARIZE = 4,    /* names one thing: a JSON object that describes the worker */
    FUNCTION_LIST_POPULAR = 5, /* names a few topics with many subscribers, each after its kind */
    FUNCTION_UNKNOWN = 127,

    /* These concern one node, and other members pass over them. */
    FUNCTION_NODE_ONLY = 128,
    FUNCTION_LIST_CLIENTS = FUNCTION_NODE_ONLY, /* `body` is a client filter */
    FUNCTION_KILL_CLIENTS,                      /* likewise */
    FUNCTION_CUT_SUBSCRIBERS,                   /* those as old as the call or older */
};

/* Encoded as u8 function, u8 kind, u32 size of the name, u32 size of the body, and `bulks`. */
struct record {
    uint8_t function;
    uint8_t kind; /* an enum topic_kind */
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
    if (record->kind >= TOPIC_KINDS)
        record->function = FUNCTION_UNKNOWN;
    record->name = (struct slice){records->data + name_end - 2 - name_size, name_size};
    record->body = (struct slice){records->data + body_end - 2 - body_size, body_size};
    record->bulks = slice_take(records, body_end);
    return true;
}
