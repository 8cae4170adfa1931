/* A member as the receiver of our calls: whether we wait for it, and sending it again whatever the
 * broadcast did not bring it. */
#pragma once

#include "cluster/state.h"

/* The member has run our calls up to `position`; `answer` is for the call that ends there. */
void feed_on_progress(struct cluster *cluster, struct member *member, uint64_t position,
                      struct slice answer);

/* Stops waiting for the member. `reason` completes "member X is lagging: ". */
void feed_lag(struct cluster *cluster, struct member *member, const char *reason);

void feed_on_links_lost(struct cluster *cluster, struct member *member);
void feed_on_links_ready(struct cluster *cluster, struct member *member);

/* How long a frame waits for a member: member-timeout less one tick, which makes that a bound and
 * not an average. */
uint64_t feed_timeout_us(const struct cluster *cluster);

/* For how long a member in step is sure to stay so, unless it dies. */
uint64_t feed_patience_us(const struct cluster *cluster, const struct member *member);

/* Takes the member out of step if it is overdue or in step if it is near enough, and sends the next
 * round of replay. */
void feed_advance(struct cluster *cluster, struct member *member);
