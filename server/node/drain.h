/* The first step of a shutdown: each worker closes its clients, spread over drain-time. */
#pragma once

#include "server/node/worker.h"

/* For the first worker's thread. Calls node_on_drained() when the worker has nothing left. */
void drain_start(struct worker *worker);
