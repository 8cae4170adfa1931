/* Short random patterns and texts, over so few bytes that they often match. */
#pragma once

#include "tests/testing.h"

#define PLAIN_GLOB_BYTES SLICE("aaabb**?")
#define ODD_GLOB_BYTES SLICE("aaac***?[[]]^-\\\0\xe9")
#define PLAIN_TEXT_BYTES SLICE("aab")
#define ODD_TEXT_BYTES SLICE("aaaaaabc*?[]^-\\\0\xe9")

/* Fills up to `capacity` bytes of `room` from `alphabet`. */
static inline struct slice random_bytes(unsigned *seed, struct slice alphabet, char *room,
                                        size_t capacity)
{
    size_t size = test_random(seed, capacity + 1);
    for (size_t i = 0; i < size; i++)
        room[i] = alphabet.data[test_random(seed, alphabet.size)];
    return (struct slice){room, size};
}
