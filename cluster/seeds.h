/* Addresses at which there may be a member. Each is probed until it turns out to be this node
 * or a member that we are linked to, and again whenever that stops being so. */
#pragma once

#include "cluster/state.h"

void seeds_fini(struct cluster *cluster);

void seeds_replace(struct cluster *cluster, const struct address *addresses, size_t count);

/* Keeps trying a silent member's address, which may be the only way back after a long partition,
 * or the only way to learn that it has ended. */
void seeds_add_lost(struct cluster *cluster, const struct address *address);

/* Both ignore the id of a link that is no seed's. */
void seeds_on_link_up(struct cluster *cluster, uint64_t id, const struct address *local);
void seeds_on_link_down(struct cluster *cluster, uint64_t id, enum link_failure failure);

/* The probe with this challenge reached `incarnation`, which may be our own. */
void seeds_on_answer(struct cluster *cluster, uint64_t challenge, uint64_t incarnation);

/* A hello has come with the wrong signature. It may be the answer of a seed that accepts our secret
 * as its spare one, and so counts as a refusal by each seed that owes us an answer. */
void seeds_on_wrong_secret(struct cluster *cluster);

enum seed_refusal {
    SEED_ACCEPTS, /* or is absent */
    SEED_HAS_REFUSED,
    SEED_KEEPS_REFUSING,
};

enum seed_refusal seeds_worst_refusal(const struct cluster *cluster);

/* Our loop has stood still for long enough that a new node would have begun to serve without us. */
void seeds_on_stall(struct cluster *cluster, uint64_t since_us);

/* A member has shown that it runs; see blind_spot.h. */
void seeds_on_life(struct cluster *cluster, const struct member *member);

void seeds_tick(struct cluster *cluster);

struct cluster_seed_status seeds_describe(const struct cluster *cluster,
                                          const struct address *address);

/* Whether each seed has answered or has been found to have nobody. */
bool seeds_are_all_tried(const struct cluster *cluster);

/* Whether each seed is this node or a member that we are linked to. */
bool seeds_are_all_found(const struct cluster *cluster);
