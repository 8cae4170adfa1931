/* The figures of one run, and the lines that report them. */
#pragma once

#include "tests/bench/load/loop.h"

/* Each power of two is split in 2^7 buckets, so a percentile is within 1% of the truth. */
#define METER_PRECISION_BITS 7

struct meter {
    uint64_t created_ns;
    uint64_t started_ns;
    uint64_t started_cpu_ns;
    uint64_t elapsed_ns;
    uint64_t cpu_ns;
    uint64_t sent;
    uint64_t received;
    uint64_t latencies[64 << METER_PRECISION_BITS];
};

/* What happens between this and meter_start() is reported as setting up. */
void meter_init(struct meter *meter);

void meter_start(struct meter *meter, struct loop *loop);
void meter_stop(struct meter *meter);

void meter_report(const struct meter *meter);

static inline void meter_add_latency(struct meter *meter, uint64_t latency_ns)
{
    int shift = MAX(63 - __builtin_clzll(latency_ns | 1) - METER_PRECISION_BITS, 0);
    meter->latencies[((uint64_t)shift << METER_PRECISION_BITS) + (latency_ns >> shift)]++;
}
