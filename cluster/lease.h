/* How a node can know that a member which has died answered nothing without it.
 *
 * With each peer header, an origin promises not to settle a batch without the member's
 * acknowledgement for some time, unless that member is provably dead. A node that sees the origin
 * end within that time therefore has every batch that was answered. */
#pragma once

#include "cluster/state.h"

/* Returns for how long we can promise that, and binds us to it. */
uint64_t lease_grant(struct cluster *cluster, struct member *member);

bool lease_binds_us(const struct cluster *cluster, const struct member *member);

/* The member was running at `granted_us` or later, and then gave its promise for the batches after
 * position `from`. The duration may be zero. */
void lease_accept(struct member *member, uint64_t granted_us, uint64_t duration_us, uint64_t from);

/* The furthest that a member which had ended by `ended_us` can have settled, or UINT64_MAX. */
uint64_t lease_most_settled(const struct member *member, uint64_t ended_us);
