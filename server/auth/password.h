/* What a user's password is checked against: its digest, a slow hash of it from libcrypt, or
 * nothing. A zeroed one accepts anything. Any thread may check. */
#pragma once

#include <stdatomic.h>

#include "common/buffer.h"
#include "common/crypto.h"

#define PASSWORD_MAX_SIZE 500

struct password {
    char *hash;
    /* A hash gets its digest from the first client that knows the password, and so is slow once. */
    _Atomic(struct crypto_mac *) digest;
};

void password_init_plain(struct password *password, struct slice text);

/* Returns -EINVAL unless `hash` is whole, and of a kind that libcrypt holds to be strong. */
int password_init_hash(struct password *password, struct slice hash);

void password_fini(struct password *password);

bool password_is_set(const struct password *password);

/* Whether the two were made from the same text or the same hash. */
bool password_equal(const struct password *a, const struct password *b);

/* Whether password_check() would take too long for a worker's thread. */
bool password_is_slow(const struct password *password);

/* Takes a time that does not tell how close `guess` was. */
bool password_check(struct password *password, struct slice guess);

/* Appends a newly salted hash. Returns -EINVAL if `text` is empty or too long, or holds a NUL. */
int password_make_hash(struct slice text, struct buffer *hash);
