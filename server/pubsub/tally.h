/* The results of a call: a count for each record, and names for the records that list something.
 * Tallies from workers and members add up. A zeroed tally is empty, and its names are not
 * counted until it is given a budget. */
#pragma once

#include "common/codec.h"
#include "server/budget.h"

#define TALLY_MAX_NAMES_SIZE (256 * MIB)

/* Why names are missing. These numbers cross the bus. */
enum tally_failure {
    TALLY_WHOLE = 0,
    TALLY_TOO_LARGE = 1,
    TALLY_OUT_OF_MEMORY = 2,
    TALLY_TOO_COSTLY = 3,
};

struct tally {
    struct buffer counts; /* uint32_t each */
    struct buffer names;  /* each after the index of its record */
    enum tally_failure failure;
    struct reservation room; /* for the names */
    size_t visits;           /* to topics and clients, by the listings so far */
};

void tally_fini(struct tally *tally);

static inline size_t tally_size(const struct tally *tally)
{
    return tally->counts.size / sizeof(uint32_t);
}

static inline uint32_t *tally_counts(const struct tally *tally)
{
    return (uint32_t *)(void *)tally->counts.data;
}

/* Closes the next record's result. */
static inline void tally_push(struct tally *tally, uint32_t count)
{
    memcpy(buffer_extend(&tally->counts, sizeof(count)), &count, sizeof(count));
}

/* Adds a name to the result that tally_push() will close next. Returns false if there is no room.
 */
bool tally_push_name(struct tally *tally, struct slice name);

/* Takes the next name of the record at `index` off `names`, which starts as all of a tally's. */
bool tally_next_name(struct slice *names, size_t index, struct slice *name);

/* Adds the counts of `size` records from `first`. `other` may have fewer, or none. */
void tally_add_counts(struct tally *tally, const struct tally *other, size_t first, size_t size);

/* Moves the names of `other` over. */
void tally_take_names(struct tally *tally, struct tally *other);

/* The form that crosses the bus. A reader skips whatever a later release appends to it. */
void tally_encode(const struct tally *tally, struct buffer *out);

/* Adds the results of at most `size` records. */
void tally_add_encoded(struct tally *tally, struct slice encoded, size_t size);
