/* A change to one record. Changes are stored, in the redo file and in the replicated log, and cross
 * the bus.
 *
 *     change  u8 1 to put or 0 to delete, u32 size, the key, u32 size, the value */
#pragma once

#include "common/codec.h"

struct change {
    bool is_put;
    struct slice key;
    struct slice value;
};

static inline void change_encode(struct change change, struct buffer *out)
{
    encode_u8(out, change.is_put);
    encode_bytes(out, change.key);
    encode_bytes(out, change.value);
}

/* Takes one off the front. Returns false, with `rest` as it was, unless a whole one is there. */
static inline bool change_next(struct slice *rest, struct change *change)
{
    struct decoder in = {.rest = *rest};
    change->is_put = decode_u8(&in) != 0;
    change->key = decode_bytes(&in);
    change->value = decode_bytes(&in);
    if (!in.failed)
        *rest = in.rest;
    return !in.failed;
}
