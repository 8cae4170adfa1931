/* Random producers and workers on one list, and the checker of what the queues promise them.
 *
 * Each push also appends its job to a ledger that nobody pops, so that the store itself tells in
 * the end which pushes were applied, how often and in what order. */
#pragma once

#include "server/queue/desk.h"
#include "tests/sim/world.h"

#define JOBS_STORE_SIZE (64 * MIB)

/* Gives queues to a sim in which no node has started. `directory` must hold no store. */
void jobs_begin(struct sim *sim, const char *directory);

/* Ends every node, and holds the store against all that the clients were told. Returns the number
 * of jobs that reached a worker. */
size_t jobs_audit(struct sim *sim);

/* These two do nothing in a sim without queues. The first needs a serving node. */
void jobs_act(struct sim *sim, enum node node);
/* In a cluster that has settled, every order must be served and nothing left behind. */
void jobs_check_recovery(struct sim *sim);

/* For forwarding.c. */
const char *jobs_directory(const struct sim *sim);
void jobs_on_done(void *context, struct order *order, struct outcome outcome);
void jobs_on_overdue(void *context, struct order *order);
/* A desk has reported that it may have failed to put back this many jobs. */
void jobs_excuse(struct sim *sim, size_t count);
