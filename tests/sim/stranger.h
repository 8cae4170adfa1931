/* Someone without the secret, who listens at NODE_STRANGER's address and can connect to any node.
 * Each function lets enough time pass for what it did to take effect. */
#pragma once

#include "cluster/wire.h"
#include "tests/sim/sim.h"

struct link;

void stranger_start(struct sim *sim);

struct link *stranger_connect(struct sim *sim, enum node node);
bool stranger_is_connected(const struct link *link);
void stranger_send(struct sim *sim, struct link *link, struct slice frame);

/* From now on the stranger gets a copy of every frame that the nodes send. */
void stranger_record(struct sim *sim);

/* Sends `to` every recorded frame of `from`, and connects again whenever it is cut off.
 * Returns how many there were. */
size_t stranger_replay(struct sim *sim, enum node from, enum node to);

/* What nodes have done at the stranger's own address. */
size_t stranger_count_dials(const struct sim *sim);
size_t stranger_count_frames(const struct sim *sim, enum wire_kind kind);
