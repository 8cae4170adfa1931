/* The bus's unicasts and its news of peers, as cluster/cluster.h promises them. On consensus's lane
 * it may also drop, repeat and reorder, as consensus.h allows. */
#pragma once

#include "tests/sim/store/process.h"

struct network *network_new(struct world *world);

/* Once every process has ended. */
void network_free(struct network *network);

void network_send(struct process *process, uint64_t peer, enum unicast_lane lane,
                  struct blob *message);

/* Whether it has been told of every process that it can reach. */
bool network_has_met_all(const struct process *process);

/* Those that can hear it will find it gone at once. */
void network_say_goodbye(struct process *process);
