/* Seeded chance. */
#pragma once

#include "common/base.h"

struct dice {
    uint64_t state;
};

/* From 0 to `bound` - 1. */
static inline uint64_t dice_below(struct dice *dice, uint64_t bound)
{
    uint64_t mixed = dice->state += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return (mixed ^ mixed >> 31) % bound;
}

static inline bool dice_chance(struct dice *dice, uint64_t percent)
{
    return dice_below(dice, 100) < percent;
}

#define DICE_PICK(dice, ...) \
    ((const uint64_t[]){__VA_ARGS__}[dice_below(dice, COUNT_OF(((const uint64_t[]){__VA_ARGS__})))])
