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

/* For numbers and addresses that we chose ourselves, which need no key. */
static inline uint64_t hash_number(uint64_t number)
{
    return number * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}
