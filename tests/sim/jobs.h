/* Random producers and workers on one list, and the checker of what the store promises them. They
 * drive their requests as server/commands/pipeline.c does.
 *
 * Each job is also appended to a ledger that nobody pops, so that the store itself tells in the end
 * which commands were applied, how often and in what order. */
#pragma once

#include "server/store/keys/keyspace.h"
#include "tests/sim/world.h"

/* Gives queues to a sim in which no node has started. Their stores go in the working directory. */
void jobs_begin(struct sim *sim);

/* Ends every node, holds the store against all that the clients were told, and removes it. Returns
 * the number of jobs that reached a worker. */
size_t jobs_audit(struct sim *sim);

void jobs_remove_stores(void);

/* These two do nothing in a sim without queues. The first needs a serving node. */
void jobs_act(struct sim *sim, enum node node);
/* In a cluster that has settled, every request must be served and nothing left behind. */
void jobs_check_recovery(struct sim *sim);

/* These two follow that, and do nothing if the nodes have ended since. */

/* Freezes a node, whose waiters must then keep no job from the others. */
void jobs_check_absence(struct sim *sim);
/* Restarts the queue node with an empty store, which it must not serve, and then with its own. */
void jobs_check_wrong_store(struct sim *sim);

/* For forwarding.c. */
struct keyspace *jobs_open_store(struct sim *sim);
void jobs_on_serving(const struct process *process);
