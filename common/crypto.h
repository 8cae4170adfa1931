/* Randomness, digests and message authentication, from OpenSSL. */
#pragma once

#include "common/slice.h"

#define CRYPTO_MAC_SIZE 32

struct crypto_mac {
    char bytes[CRYPTO_MAC_SIZE];
};

struct crypto_digest {
    char bytes[32];
};

void crypto_random(void *out, size_t size);

struct crypto_digest crypto_sha256(struct slice message);

/* Only for where a protocol asks for it. */
struct crypto_sha1 {
    char bytes[20];
};

struct crypto_sha1 crypto_sha1(struct slice message);

/* SHA-256 for one thread that makes many, which spares OpenSSL a search for the algorithm. */
struct crypto_hasher *crypto_hasher_new(void);
void crypto_hasher_free(struct crypto_hasher *hasher);
struct crypto_digest crypto_hasher_sha256(struct crypto_hasher *hasher, struct slice message);

/* HMAC-SHA256. The key may be empty. */
struct crypto_mac crypto_sign(struct slice key, struct slice message);

/* Whether `mac` is the signature of `message`, in a time that does not tell how close it was. */
bool crypto_verify(struct slice key, struct slice message, struct slice mac);
