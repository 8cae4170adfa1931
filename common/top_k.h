/* The few items with the highest scores, best first. A zeroed one is empty. */
#pragma once

#include "common/base.h"

#define TOP_K 10

struct top_k {
    size_t count;
    struct top_k_entry {
        uint64_t score;
        void *item;
    } entries[TOP_K];
};

static inline bool top_k_admits(const struct top_k *top, uint64_t score)
{
    return top->count < TOP_K || score > top->entries[TOP_K - 1].score;
}

/* Returns the item that is left without a place, which may be `item`, or else NULL. */
static inline void *top_k_add(struct top_k *top, uint64_t score, void *item)
{
    if (!top_k_admits(top, score))
        return item;
    void *loser = top->count == TOP_K ? top->entries[--top->count].item : NULL;
    size_t place = top->count++;
    for (; place > 0 && top->entries[place - 1].score < score; place--)
        top->entries[place] = top->entries[place - 1];
    top->entries[place] = (struct top_k_entry){score, item};
    return loser;
}
