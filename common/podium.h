/* The few items with the highest scores, best first. A zeroed podium is empty. */
#pragma once

#include "common/base.h"

#define PODIUM_PLACES 10

struct podium {
    size_t count;
    struct podium_place {
        uint64_t score;
        void *item;
    } places[PODIUM_PLACES];
};

static inline bool podium_admits(const struct podium *podium, uint64_t score)
{
    return podium->count < PODIUM_PLACES || score > podium->places[PODIUM_PLACES - 1].score;
}

/* Returns the item that is left without a place, which may be `item`, or else NULL. */
static inline void *podium_add(struct podium *podium, uint64_t score, void *item)
{
    if (!podium_admits(podium, score))
        return item;
    void *loser = podium->count == PODIUM_PLACES ? podium->places[--podium->count].item : NULL;
    size_t place = podium->count++;
    for (; place > 0 && podium->places[place - 1].score < score; place--)
        podium->places[place] = podium->places[place - 1];
    podium->places[place] = (struct podium_place){score, item};
    return loser;
}
