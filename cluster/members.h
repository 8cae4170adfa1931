/* Who is in the cluster, and when one stops being so. */
#pragma once

#include "cluster/state.h"

void members_init(struct cluster *cluster);
void members_fini(struct cluster *cluster);

size_t members_count_in_step(const struct cluster *cluster);

/* NULL if unknown. */
struct member *members_find(const struct cluster *cluster, uint64_t incarnation);

/* Finds the member, or adds it and starts the handshake. Returns NULL for this node itself, for one
 * that has said goodbye, and when there are too many. */
struct member *members_meet(struct cluster *cluster, uint64_t incarnation,
                            const struct address *address);

/* The member has proved the secret for the first time, and has been running for `uptime_us`. */
void members_admit(struct cluster *cluster, struct member *member, uint64_t uptime_us);

/* Its `alive_us` may have risen. */
void members_on_life(struct cluster *cluster, struct member *member);

/* The member had given us up: starts everything afresh but our place in its batches. */
void members_on_new_epoch(struct cluster *cluster, struct member *member);

/* Frees the member, which has settled nothing beyond `settled`. */
void members_on_goodbye(struct cluster *cluster, struct member *member, uint64_t settled);

/* Frees those at whose address another process answers, and those that have long been silent. */
void members_remove_absent(struct cluster *cluster);

/* Stops waiting for a member that is provably dead. */
void members_check_death(struct cluster *cluster, struct member *member);

struct member_label {
    char text[512];
};

/* The name and address, for the log. */
struct member_label member_label(const struct member *member);
