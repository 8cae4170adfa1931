/* The random run: some seconds of faults and operations, after which the store must recover wholly,
 * with all that it was given. */
#pragma once

#include "tests/sim/store/world.h"

void scenario_run(struct world *world);
