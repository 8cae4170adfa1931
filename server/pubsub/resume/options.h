/* What resuming needs to know, on one worker. Everything it points to must outlive its users. */
#pragma once

#include "common/hash.h"
#include "common/log.h"
#include "server/stats/budget.h"

struct resume_options {
    uint64_t window_us; /* not zero */
    uint64_t overlap_us;
    uint64_t member_timeout_us;
    size_t max_size;
    uint64_t source;          /* the worker's */
    uint64_t holder;          /* the source of the node's first worker, which has the holder */
    uint8_t publish_function; /* of the records that are messages */
    const struct hash_key *key;
    struct stats *stats;
    const struct budget *budget;
    struct log *log;
};

/* How often safe positions are taken and told, and holders look at the time. */
static inline uint64_t resume_tick_us(const struct resume_options *options)
{
    uint64_t tick_us = MIN(options->overlap_us, options->window_us) / 8;
    return MIN(MAX(tick_us, 25 * MILLISECOND_US), 250 * MILLISECOND_US);
}
