/* The results of a batch: a count for each record, and names for the records that list something.
 * Results from workers and members add up. A zeroed result is empty, and its names are not
 * counted until it is given a budget. */
#pragma once

#include "common/codec.h"
#include "server/stats/budget.h"

#define BATCH_RESULT_MAX_NAMES_SIZE (256 * MIB)

/* A worker starts no further listing for a batch once it has searched this many names for it. */
#define BATCH_RESULT_MAX_SEARCHED 1000000

/* What matching globs may take for one batch on one worker: a quarter of a second or so. Each name
 * that is searched and each message allows a little more. */
#define BATCH_RESULT_MAX_GLOB_STEPS ((size_t)100000000)

/* Why names are missing. These numbers cross the bus. */
enum listing_failure {
    LISTING_WHOLE = 0,
    LISTING_TOO_LARGE = 1,
    LISTING_OUT_OF_MEMORY = 2,
    LISTING_TOO_COSTLY = 3,
    LISTING_PATTERN_TOO_COSTLY = 4,
};

struct batch_result {
    struct buffer counts; /* uint32_t each */
    struct buffer names;  /* each after the index of its record */
    enum listing_failure failure;
    struct reservation room; /* for the names */
    size_t searched;         /* names, by the listings so far */
    size_t glob_steps;       /* spent so far, less what the names and messages allow */
};

void batch_result_fini(struct batch_result *result);

static inline size_t batch_result_size(const struct batch_result *result)
{
    return result->counts.size / sizeof(uint32_t);
}

static inline uint32_t *batch_result_counts(const struct batch_result *result)
{
    return (uint32_t *)(void *)result->counts.data;
}

/* Closes the next record's result. */
static inline void batch_result_push(struct batch_result *result, uint32_t count)
{
    memcpy(buffer_extend(&result->counts, sizeof(count)), &count, sizeof(count));
}

/* Whether a listing may start. If so, it must add what it searches to `searched`. */
bool batch_result_may_list(struct batch_result *result);

static inline void batch_result_allow_steps(struct batch_result *result, size_t steps)
{
    result->glob_steps -= MIN(steps, result->glob_steps);
}

/* Adds a name to the result that batch_result_push() will close next. Returns false if there is no
 * room.
 */
bool batch_result_push_name(struct batch_result *result, struct slice name);

/* Takes the next name of the record at `index` off `names`, which starts as all of a result's. */
bool batch_result_next_name(struct slice *names, size_t index, struct slice *name);

/* Likewise, whichever record it is of. */
bool batch_result_next_of_all(struct slice *names, struct slice *name);

/* Adds the counts of `size` records from `first`. `other` may have fewer, or none. */
void batch_result_add_counts(struct batch_result *result, const struct batch_result *other,
                             size_t first, size_t size);

/* Adds each count of `other` to that of the record at its index. */
void batch_result_add_at(struct batch_result *result, const struct batch_result *other,
                         const uint32_t *indexes);

/* Moves each count to its index among `size` records, and gives the others zero. */
void batch_result_spread(struct batch_result *result, const uint32_t *indexes, size_t size);

/* Moves the names of `other` over. */
void batch_result_take_names(struct batch_result *result, struct batch_result *other);

/* The form that crosses the bus. A reader skips whatever a later release appends to it. */
void batch_result_encode(const struct batch_result *result, struct buffer *out);

/* Adds the results of at most `size` records. */
void batch_result_add_encoded(struct batch_result *result, struct slice encoded, size_t size);
