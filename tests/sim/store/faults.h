/* What goes wrong in a run, but for lost disks, which are the operator's to count. */
#pragma once

#include "tests/sim/store/world.h"

/* NULL if no running copy takes itself for the leader. */
struct host *faults_find_leader(struct world *world);

/* Both ways, between `hosts` and all others. */
void faults_isolate(struct world *world, host_set hosts);

/* Brings about one fault among `hosts`, or ends some. */
void faults_strike(struct world *world, host_set hosts);

/* Ends all faults of the network, the threads and the disks. It starts no process. */
void faults_heal(struct world *world);
