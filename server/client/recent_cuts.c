#include "server/client/recent_cuts.h"

#include <stdio.h>

#include "server/client/client_label.h"

void recent_cuts_fini(struct recent_cuts *cuts)
{
    for (size_t i = 0; i < RECENT_CUTS_COUNT; i++)
        buffer_fini(&cuts->each[i].label);
}

void recent_cuts_add(struct recent_cuts *cuts, const struct client *client, enum stat_id stat,
                     const char *reason, uint64_t now_us)
{
    struct cut *cut = &cuts->each[cuts->total++ % RECENT_CUTS_COUNT];
    cut->label.size = 0;
    client_label_encode(client, &cut->label);
    cut->stat = stat;
    snprintf(cut->reason, sizeof(cut->reason), "%s", reason);
    cut->time_us = now_us;
}
