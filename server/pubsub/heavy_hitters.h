/* The keys with most traffic among any number, in a table of fixed size. It is Space-Saving within
 * each bucket: a new key replaces the one with the lowest score, and inherits that score but none
 * of its counts. A zeroed table is empty. */
#pragma once

#include "common/buffer.h"

#define HEAVY_HITTERS_COUNT 128

struct volume {
    double messages;
    double bytes;
};

struct heavy_hitter {
    uint64_t hash; /* stands for the key */
    uint64_t score;
    struct volume current; /* window */
    struct volume previous;
    struct buffer label; /* the caller's description of the key; empty in a free slot */
};

struct heavy_hitters {
    struct heavy_hitter slots[HEAVY_HITTERS_COUNT];
};

/* Leaves it empty and usable. */
void heavy_hitters_fini(struct heavy_hitters *table);

/* Adds `weight` to the key's score. If the key is new, its label is empty, and the caller must
 * write one. */
struct heavy_hitter *heavy_hitters_add(struct heavy_hitters *table, uint64_t hash, uint64_t weight);

/* Starts a new window, and forgets the keys that had no traffic in the last. */
void heavy_hitters_rotate(struct heavy_hitters *table);
