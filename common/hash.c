#include "common/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/crypto.h"

void hash_key_init(struct hash_key *key)
{
    crypto_random(key->secret, sizeof(key->secret));
}

uint64_t hash_bytes(const struct hash_key *key, struct slice bytes)
{
    return XXH3_64bits_withSecret(bytes.data, bytes.size, key->secret, sizeof(key->secret));
}
