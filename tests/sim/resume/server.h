/* A node's workers and the batches between them, as server/calls/ and server/node/ have them. */
#pragma once

#include "tests/sim/world.h"

struct cluster_application server_start(struct process *process);
void server_take_turn(struct process *process);

/* Closes its subscribers one by one, and then leaves the cluster. */
void server_drain(struct process *process);

void server_stop(struct process *process);
