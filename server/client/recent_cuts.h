/* The last few clients that one worker has disconnected, for the status page. Zeroed at first. */
#pragma once

#include "common/buffer.h"
#include "server/stats/stats.h"

#define RECENT_CUTS_COUNT 20

struct client;

struct cut {
    struct buffer label; /* by client_label_encode(); empty in an unused place */
    enum stat_id stat;
    char reason[200];
    uint64_t time_us;
};

struct recent_cuts {
    struct cut each[RECENT_CUTS_COUNT];
    size_t total;
};

void recent_cuts_fini(struct recent_cuts *cuts);

/* It takes the place of the oldest. */
void recent_cuts_add(struct recent_cuts *cuts, const struct client *client, enum stat_id stat,
                     const char *reason, uint64_t now_us);
