/* What each function of a call does on one worker. */
#pragma once

#include "server/pubsub/fanout.h"

/* A worker starts no further listing for a call once it has searched this many names for it. */
#define FUNCTIONS_MAX_VISITS 1000000

struct worker;

/* Runs `records` in order and pushes each one's result to `tally`. `is_foreign` says that they come
 * from another member. A function that this version does not know counts zero. */
void functions_run(struct worker *worker, struct slice records, struct fanout_source source,
                   bool is_foreign, struct tally *tally);
