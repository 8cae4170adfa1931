/* Shows a worker's rounds, if SIM_TRACE is set. */
#pragma once

#include "tests/sim/resume/state.h"

void trace_calls(const struct worker *worker, struct slice records);
void trace_answers(const struct worker *worker, struct slice names);
