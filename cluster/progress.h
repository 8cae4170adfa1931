/* A member as the receiver of our batches: whether we wait for it, and sending it again whatever
 * the broadcast did not bring it. */
#pragma once

#include "cluster/state.h"

/* The member has run our batches up to `position`; `answer` is for the batch that ends there. */
void progress_on_ack(struct cluster *cluster, struct member *member, uint64_t position,
                     struct slice answer);

/* Stops waiting for the member. `reason` completes "member X is lagging: ". */
void progress_lag(struct cluster *cluster, struct member *member, const char *reason);

void progress_on_links_lost(struct cluster *cluster, struct member *member);
void progress_on_links_ready(struct cluster *cluster, struct member *member);

/* How long a frame waits for a member: member-timeout less one tick, which makes that a bound and
 * not an average. */
uint64_t progress_timeout_us(const struct cluster *cluster);

/* For how long a member in step is sure to stay so, unless it dies. */
uint64_t progress_patience_us(const struct cluster *cluster, const struct member *member);

/* Takes the member out of step if it is overdue or in step if it is near enough, and sends the next
 * round of replay. */
void progress_advance(struct cluster *cluster, struct member *member);
