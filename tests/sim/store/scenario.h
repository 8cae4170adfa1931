/* The random run. */
#pragma once

#include "tests/sim/store/operator.h"

void scenario_run(struct world *world);

/* Ends all faults, and fails the run unless the store then recovers wholly, with all it was given.
 */
void scenario_recover(struct cluster_operator *keeper);
