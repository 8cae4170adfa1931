/* What the programs that make seeded random runs share. SIM_RUNS sets how many, and TEST_SEED the
 * first seed. */
#pragma once

#include "tests/sim/sim.h"

/* Gives `run` a new sim for each seed, and says how to replay one that fails. Returns the exit
 * status. */
int runs_main(const char *program, unsigned long default_runs, void (*run)(struct sim *sim));
