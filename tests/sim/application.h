/* What a server does with the cluster, reduced to one channel: a call is a message, and its answer
 * is the number of subscribers that it reached. */
#pragma once

#include "tests/sim/world.h"

void application_init(struct process *process);
struct cluster_application application_for(struct process *process);

/* Runs the calls that have waited long enough for their worker. */
void application_work(struct process *process);

void application_close_clients(struct process *process);
void application_stop(struct process *process);
