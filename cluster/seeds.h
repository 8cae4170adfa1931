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

/* A seed that has refused us at least so many times in a row, or NULL. */
const struct address *seeds_find_refusing(const struct cluster *cluster, unsigned times);

void seeds_tick(struct cluster *cluster);

/* Whether each seed has answered or has been found to have nobody. */
bool seeds_are_all_tried(const struct cluster *cluster);

/* Whether each seed is this node or a member that we are linked to. */
bool seeds_are_all_found(const struct cluster *cluster);
