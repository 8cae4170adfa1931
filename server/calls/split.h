/* Deals a batch's records out to the workers that have an interest in their names, so that a worker
 * does not look up what is for others. */
#pragma once

#include "common/hash.h"
#include "server/calls/functions.h"
#include "server/calls/interest.h"

#define SPLIT_MAX_WORKERS 64

/* What one worker is to run. */
struct share {
    /* It is to run the batch itself, as copying its share would save little. */
    bool is_whole;
    uint64_t version; /* of its interest, when it was dealt this */
    struct slice records;
    uint32_t *indexes; /* of those, in the batch */
    size_t count;
};

struct split {
    size_t record_count;
    size_t size; /* of its memory */
    struct share shares[];
};

/* The node's workers. */
struct splitter {
    const struct hash_key *key;
    struct interest *interests;
    size_t count;
};

/* A share for each worker, or NULL if each is to run the batch itself, as it must unless every
 * record's function is FUNCTION_BY_NAME. Release it with free(). */
struct split *split_new(const struct splitter *splitter, const struct function_table *functions,
                        struct slice records);

/* Whether running just its records has the effect of running the batch. */
static inline bool share_holds(const struct share *share, const struct interest *interest)
{
    return !share->is_whole && share->version == interest->version;
}
