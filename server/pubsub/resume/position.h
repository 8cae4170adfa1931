/* How far someone has got in the cluster's messages: for each source, its last batch. Members run
 * the batches of different sources in different orders, so no single number would do.
 *
 * A position is shared within one thread, and does not change while it is. NULL is the one before
 * all. */
#pragma once

#include "server/calls/record.h"

struct position {
    size_t references;
    size_t count;
    struct stamp stamps[]; /* by source */
};

/* For the caller to fill. */
struct position *position_new(size_t count);

struct position *position_ref(struct position *position);
void position_unref(struct position *position);

/* Takes over the caller's reference to `position`, and drops the one in `field`. */
void position_set(struct position **field, struct position *position);

static inline size_t position_count(const struct position *position)
{
    return position ? position->count : 0;
}

/* Zero if it has nothing of that source. */
uint64_t position_get(const struct position *position, uint64_t source);

static inline bool position_covers(const struct position *position, struct stamp stamp)
{
    return position_get(position, stamp.source) >= stamp.sequence;
}

bool position_equal(const struct position *a, const struct position *b);

/* The further and the less far of the two for each source. Each returns a new reference. */
struct position *position_max(struct position *a, struct position *b);
struct position *position_min(struct position *a, struct position *b);

/* Moves `field` on to `stamp`, unless it covers that already. */
void position_raise(struct position **field, struct stamp stamp);

/* As one decode_bytes(). */
void position_encode(const struct position *position, struct buffer *out);

/* Stops at a source that is out of order. */
struct position *position_decode(struct slice encoded);
