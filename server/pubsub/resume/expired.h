/* The hashes of some of what was forgotten after resume-window, to tell those who come too late
 * why. It has a fixed size, so a later hash may push an earlier one out. */
#pragma once

#include "common/base.h"

/* Zeroed at first. */
struct expired {
    uint32_t *tags;
};

void expired_fini(struct expired *expired);

void expired_add(struct expired *expired, uint64_t hash);
bool expired_has(const struct expired *expired, uint64_t hash);
void expired_remove(struct expired *expired, uint64_t hash);
