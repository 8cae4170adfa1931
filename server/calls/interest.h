/* The names for which one worker may have something to do, as a bit for each hash. It errs only
 * towards yes. Its own worker changes it, and any thread may read it. Zeroed, it has no name. */
#pragma once

#include <stdatomic.h>

#include "common/base.h"

#define INTEREST_WORDS ((size_t)1 << 14)

struct interest {
    /* Rises after each change that admits more. Read it first: for as long as it stays the same,
     * whatever was found to be missing still is. */
    _Atomic uint64_t version;
    atomic_bool has_all;
    _Atomic uint64_t words[INTEREST_WORDS];
};

/* Only the low 20 bits of a hash are used. */
void interest_add(struct interest *interest, uint64_t hash);

/* Whether it counts as having every name, besides those added. */
void interest_set_all(struct interest *interest, bool has_all);

/* Drops the names that `kept` lacks. */
void interest_narrow(struct interest *interest, const struct interest *kept);

static inline size_t interest_word(uint64_t hash)
{
    return hash / 64 % INTEREST_WORDS;
}

/* Takes no account of `has_all`. */
static inline bool interest_has(const struct interest *interest, uint64_t hash)
{
    return atomic_load_explicit(&interest->words[interest_word(hash)], memory_order_relaxed) >>
               hash % 64 &
           1;
}
