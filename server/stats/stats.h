/* What a node counts. Each worker writes its own figures and anyone may add them up. */
#pragma once

#include <stdatomic.h>

#include "common/base.h"

#define STATS_LATENCY_BUCKETS 16

/* Each one before STAT_DESCRIBED has a row in stats.c, which puts it in INFO and /metrics. */
enum stat_id {
    /* Gauges */
    STAT_SUBSCRIPTIONS,
    STAT_SUBSCRIBERS,
    STAT_CLIENT_MEMORY,
    STAT_NAME_MEMORY,
    STAT_CONGESTED_CLIENTS,
    STAT_BLOCKED_CLIENTS,
    STAT_RESUME_SUBSCRIBERS,
    STAT_RESUME_ABSENT,
    STAT_RESUME_SUBSCRIPTIONS,
    STAT_RESUME_MEMORY,

    /* Traffic */
    STAT_CONNECTIONS_ACCEPTED,
    STAT_CONNECTIONS_CLOSED,
    STAT_COMMANDS,
    STAT_PUBLISHED,
    STAT_DELIVERED,
    STAT_BYTES_IN,
    STAT_BYTES_OUT,
    STAT_JOBS_PUSHED,
    STAT_JOBS_POPPED,
    STAT_PAUSES,

    /* Resumes that succeeded, and that failed, by reason */
    STAT_RESUMED_EXACT,
    STAT_RESUMED_OVERLAP,
    STAT_RESUMED_DOUBT,
    STAT_RESUME_FAILED_WINDOW,
    STAT_RESUME_FAILED_SIZE,
    STAT_RESUME_FAILED_NOT_HELD,
    STAT_RESUME_UNKNOWN,
    STAT_RESUME_EXPIRED,

    /* Requests that were refused, by reason */
    STAT_REFUSED_CONNECTIONS,
    STAT_REFUSED_NAMES,
    STAT_REFUSED_SUBSCRIPTIONS,
    STAT_REFUSED_TRANSACTIONS,
    STAT_REFUSED_LISTINGS,
    STAT_REFUSED_AUTH,
    STAT_REFUSED_PERMISSION,
    STAT_REFUSED_QUEUE,

    /* Clients that were disconnected, by reason */
    STAT_CUT_OUTBOX,
    STAT_CUT_MEMORY,
    STAT_CUT_PATTERNS,
    STAT_CUT_LOSS,
    STAT_CUT_OVERSIZE,
    STAT_CUT_PROTOCOL,
    STAT_CUT_AUTH,
    STAT_CUT_TLS,
    STAT_CUT_QUEUE,
    STAT_CUT_RESUME,
    STAT_CUT_STALL,

    STAT_DESCRIBED,

    /* The histogram of the time from a publish to its reply */
    STAT_LATENCY_SUM_US = STAT_DESCRIBED,
    STAT_LATENCY_FIRST_BUCKET,

    STAT_COUNT = STAT_LATENCY_FIRST_BUCKET + STATS_LATENCY_BUCKETS,
};

struct stat_description {
    const char *info_section;
    const char *info_field;
    const char *metric; /* a counter's ends in "_total" */
    const char *help;   /* NULL if the row before has the same metric */
    const char *reason; /* the label that tells such rows apart */
};

extern const struct stat_description stat_descriptions[STAT_DESCRIBED];

/* The most that each bucket takes, but for the last, which takes the rest. */
extern const uint64_t stats_latency_bounds_us[STATS_LATENCY_BUCKETS - 1];

struct stats {
    _Atomic uint64_t values[STAT_COUNT];
    char apart[64]; /* keeps two workers' figures out of one cache line */
};

/* Every worker's. */
struct stats_set {
    struct stats *each;
    size_t count;
};

static inline uint64_t stats_get(const struct stats *stats, enum stat_id id)
{
    return atomic_load_explicit(&stats->values[id], memory_order_relaxed);
}

/* For the owning thread only, which is why it needs no locked instruction. */
static inline void stats_add(struct stats *stats, enum stat_id id, uint64_t amount)
{
    atomic_store_explicit(&stats->values[id], stats_get(stats, id) + amount, memory_order_relaxed);
}

static inline void stats_subtract(struct stats *stats, enum stat_id id, uint64_t amount)
{
    stats_add(stats, id, -amount);
}

/* Notes that `count` publishes each took `latency_us`. */
void stats_add_latency(struct stats *stats, uint64_t latency_us, uint64_t count);

size_t stats_client_count(const struct stats_set *set);

static inline uint64_t stats_total(const struct stats_set *set, enum stat_id id)
{
    uint64_t total = 0;
    for (size_t i = 0; i < set->count; i++)
        total += stats_get(&set->each[i], id);
    return total;
}
