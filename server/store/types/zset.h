/* A sorted set, as two trees under its key's id.
 *
 *     root 0, the order   key    the score, the member
 *     root 1, a dict      field  the member
 *                         value  the score
 *     score               the double's 8 bytes, big-endian, with the sign flipped, and if it was
 *                         negative the other bits too
 *
 * When many members go at once they leave only the order. The dict keeps them until their garbage
 * is reclaimed, and meanwhile a member counts only if the order has it too.
 *
 * Each function takes a key that is a sorted set or does not exist. No score is NaN. */
#pragma once

#include "server/store/types/tree.h"

extern const struct key_methods zset_methods;

/* As a tree_visitor. */
typedef bool zset_visitor(void *context, struct slice member, double score);

bool zset_score(struct key *key, struct slice member, double *score);

/* How many members come before that one, which need not be there. */
uint64_t zset_rank(struct key *key, double score, struct slice member);

/* How many come before it, or are it. */
uint64_t zset_rank_after(struct key *key, double score, struct slice member);

/* How many have that score, or a lower one. */
uint64_t zset_rank_after_score(struct key *key, double score);

void zset_visit(struct key *key, struct span span, zset_visitor *visit, void *context);

/* As key_record_scan(). */
uint64_t zset_scan(struct key *key, uint64_t cursor, size_t count, zset_visitor *visit,
                   void *context);

/* `old_score` is what zset_score() gave, or NULL for a new member. */
void zset_put(struct key *key, struct slice member, const double *old_score, double score);

bool zset_remove(struct key *key, struct slice member);

/* Takes as little time whatever their number. */
void zset_remove_span(struct key *key, struct span span);
