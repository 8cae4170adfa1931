/* Runs the cluster as the manual says: changes queue-node by a rolling restart, one change at a
 * time, and lets no more disks be lost at once than the store promises to survive. */
#pragma once

#include "tests/sim/store/world.h"

struct cluster_operator {
    struct world *world;
    host_set hosts;   /* that should be running */
    host_set empty;   /* named, but not yet back as voters after losing their disks */
    host_set earlier; /* queue-node before the change that is under way, or zero */
    bool has_been_content;
};

/* Starts nothing yet. */
void operator_init(struct cluster_operator *self, struct world *world, host_set named,
                   host_set others);

/* Takes the next step of a rolling restart, and notes what has recovered. */
void operator_advance(struct cluster_operator *self);

void operator_start_all(struct cluster_operator *self);

/* How many more of the named hosts may be down or lose their disks. */
unsigned operator_count_spare(const struct cluster_operator *self);

/* Each does nothing if it would be too much just now. `parts` are those of folder.h. */
void operator_lose_disk(struct cluster_operator *self, struct host *host, unsigned parts);
void operator_rename(struct cluster_operator *self, host_set named);

/* Whether just the named hosts are voters, as each of them knows, and all have caught up. */
bool operator_is_content(const struct cluster_operator *self);
