/* Holds the copies to Raft's rules, from what they send, store and log. A broken rule shows here
 * long before a client could notice it. */
#pragma once

#include "tests/sim/store/world.h"

struct audit *audit_new(struct world *world);
void audit_free(struct audit *audit);

/* The host sends this on consensus's lane. */
void audit_message(struct host *host, struct slice bytes);

/* Its copy claims to be at the position in `bytes`, with records of this digest. */
void audit_position(struct host *host, struct slice bytes, uint64_t digest);
