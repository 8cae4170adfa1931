/* A string. A short one is its key's state, and a longer one lies in pages under the key's id.
 *
 * But for string_set(), each function takes a key that is a string or does not exist. */
#pragma once

#include "server/store/keys/keyspace.h"

extern const struct key_methods string_methods;

/* Valid until the next call on the keyspace. */
struct slice string_get(struct key *key);

/* Likewise. What lies beyond the end is zero. */
struct slice string_read(struct key *key, size_t offset, size_t size);

/* Replaces whatever the key is, and gives it that expiry. */
void string_set(struct key *key, struct slice value, int64_t expires_ms);

/* Makes it at least that long, with zeros. */
void string_extend(struct key *key, size_t length);

/* Within its length. */
void string_write(struct key *key, size_t offset, struct slice bytes);
