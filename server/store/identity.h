/* What tells one store from any other, so that a wrong or empty folder is never taken for it. */
#pragma once

#include <inttypes.h>

#include "common/codec.h"
#include "common/crypto.h"

#define STORE_ID_FORMAT "%016" PRIx64

struct store_identity {
    uint64_t id;         /* random, or zero for no store */
    uint64_t founded_us; /* since 1970 */
    bool is_recovered;   /* an operator has said that it replaces any store founded earlier */
};

static inline struct store_identity store_identity_new(uint64_t founded_us)
{
    struct store_identity identity = {.founded_us = founded_us};
    crypto_random(&identity.id, sizeof(identity.id));
    return identity;
}

/* Whether a node that has used `remembered`, which may be none, can go on with `store`. */
static inline bool store_identity_follows(struct store_identity store,
                                          struct store_identity remembered)
{
    return remembered.id == 0 || store.id == remembered.id ||
           (store.is_recovered && store.founded_us > remembered.founded_us);
}

static inline void store_identity_encode(struct store_identity identity, struct buffer *out)
{
    encode_u64(out, identity.id);
    encode_u64(out, identity.founded_us);
    encode_u8(out, identity.is_recovered);
}

static inline struct store_identity store_identity_decode(struct decoder *in)
{
    struct store_identity identity = {.id = decode_u64(in)};
    identity.founded_us = decode_u64(in);
    identity.is_recovered = decode_u8(in);
    return identity;
}
