/* What a call is made of: a run of records, each a function that every worker of every member runs
 * on its own registry. The encoding crosses the bus, so the numbers here never change. */
#pragma once

#include "common/codec.h"
#include "server/pubsub/topic.h"

enum function {
    FUNCTION_PUBLISH = 0,      /* counts the deliveries of `body` to channel `name` */
    FUNCTION_COUNT = 1,        /* counts the subscribers of topic `name` */
    FUNCTION_LIST = 2,         /* names every topic */
    FUNCTION_LIST_MATCHES = 3, /* names the topics that match the pattern `name` */
    FUNCTION_SUMMARIZE = 4,    /* names one thing: a JSON object that describes the worker */
    FUNCTION_LIST_POPULAR = 5, /* names a few topics with many subscribers, each after its kind */

    /* These concern one node, and other members pass over them. */
    FUNCTION_NODE_ONLY = 128,
    FUNCTION_LIST_CLIENTS = FUNCTION_NODE_ONLY, /* `body` is a client filter */
    FUNCTION_KILL_CLIENTS,                      /* likewise */
    FUNCTION_CUT_SUBSCRIBERS,                   /* those as old as the call or older */
};

struct record {
    uint8_t function;
    uint8_t kind; /* an enum topic_kind */
    struct slice name;
    struct slice body;
};

#define RECORD_HEADER_SIZE (2 * sizeof(uint8_t) + 2 * sizeof(uint32_t))

static inline void record_append(struct buffer *records, const struct record *record)
{
    buffer_reserve(records, RECORD_HEADER_SIZE + record->name.size + record->body.size);
    encode_u8(records, record->function);
    encode_u8(records, record->kind);
    encode_bytes(records, record->name);
    encode_bytes(records, record->body);
}

/* Takes the first record off `records`. Returns false at the end, or at a malformed one. */
static inline bool record_next(struct slice *records, struct record *record)
{
    struct decoder in = {.rest = *records};
    record->function = decode_u8(&in);
    record->kind = decode_u8(&in);
    record->name = decode_bytes(&in);
    record->body = decode_bytes(&in);
    *records = in.rest;
    return !in.failed && record->kind < TOPIC_KINDS;
}
