/* Keyed hashing for tables: whoever does not know the key cannot choose names that collide. */
#pragma once

#include <stdint.h>

#include "common/slice.h"

struct hash_key {
    unsigned char secret[192];
};

/* Draws a random key. */
void hash_key_init(struct hash_key *key);

uint64_t hash_bytes(const struct hash_key *key, struct slice bytes);
