/* Makes up a cluster, its traffic and its troubles from the sim's seed, and plays them out. */
#pragma once

#include "tests/sim/sim.h"

void scenario_run(struct sim *sim);
