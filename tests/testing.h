/* cmocka with the headers it needs before it, and seeded randomness for property tests. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/slice.h"

#define assert_slice_equal(actual, expected)                             \
    do {                                                                 \
        struct slice actual_ = (actual);                                 \
        struct slice expected_ = slice_of(expected);                     \
        assert_int_equal(actual_.size, expected_.size);                  \
        assert_memory_equal(actual_.data, expected_.data, actual_.size); \
    } while (0)

/* The seed in TEST_SEED, or a fixed one. It is printed, so that a failure can be repeated. */
static inline unsigned test_seed(void)
{
    const char *text = getenv("TEST_SEED");
    unsigned seed = text ? (unsigned)strtoul(text, NULL, 10) : 1;
    print_message("TEST_SEED=%u\n", seed);
    return seed;
}

/* A number from 0 to `bound` - 1. */
static inline size_t test_random(unsigned *seed, size_t bound)
{
    return (size_t)rand_r(seed) % bound;
}
