#include "cluster/lease.h"

#include "cluster/progress.h"

/* A node that is joining has made no batch, and will serve once it waits for every member that it
 * knows of, or at the deadline. */
static uint64_t joining_patience_us(const struct cluster *cluster)
{
    uint64_t joining_us = MIN(awake_since(cluster, cluster->phase_at), MAX_JOIN_US);
    return cluster->phase == PHASE_JOINING
               ? MIN(MAX_JOIN_US - joining_us, progress_timeout_us(cluster))
               : 0;
}

uint64_t lease_grant(struct cluster *cluster, struct member *member)
{
    uint64_t duration_us = member->progress.state == MEMBER_IN_STEP
                               ? progress_patience_us(cluster, member)
                               : joining_patience_us(cluster);
    struct leases *leases = &member->leases;
    leases->granted_until_at = MAX(leases->granted_until_at, cluster->awake_us + duration_us);
    return duration_us;
}

bool lease_binds_us(const struct cluster *cluster, const struct member *member)
{
    return cluster->awake_us < member->leases.granted_until_at;
}

void lease_accept(struct member *member, uint64_t granted_us, uint64_t duration_us, uint64_t from)
{
    uint64_t until_us = granted_us + less_drift(duration_us);
    member->alive_us = MAX(member->alive_us, granted_us);
    if (duration_us > 0 && until_us > member->leases.held_until_us) {
        member->leases.held_until_us = until_us;
        member->leases.held_from = from;
    }
}

uint64_t lease_most_settled(const struct member *member, uint64_t ended_us)
{
    if (ended_us >= member->leases.held_until_us)
        return UINT64_MAX;
    return MAX(member->receiver.batches.boundary, member->leases.held_from);
}
