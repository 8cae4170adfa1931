/* One subscriber: its commands, and what a random one does by itself. */
#pragma once

#include "tests/sim/resume/state.h"

/* It has lost its stream. */
void subscriber_on_close(struct sim_subscriber *subscriber);
