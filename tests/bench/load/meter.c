#include "tests/bench/load/meter.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

static uint64_t cpu_ns(void)
{
    return (uint64_t)clock() * (SECOND_NS / CLOCKS_PER_SEC);
}

void meter_init(struct meter *meter)
{
    *meter = (struct meter){.created_ns = loop_now_ns()};
}

void meter_start(struct meter *meter, struct loop *loop)
{
    puts("started");
    fflush(stdout);
    meter->started_cpu_ns = cpu_ns();
    meter->started_ns = loop->heard_ns = loop_now_ns();
}

void meter_stop(struct meter *meter)
{
    meter->cpu_ns = cpu_ns() - meter->started_cpu_ns;
    meter->elapsed_ns = loop_now_ns() - meter->started_ns;
}

static uint64_t least_in_bucket_ns(size_t bucket)
{
    size_t shift = MAX(bucket >> METER_PRECISION_BITS, 1) - 1;
    return (uint64_t)(bucket - (shift << METER_PRECISION_BITS)) << shift;
}

static double percentile_us(const struct meter *meter, double share)
{
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(meter->latencies); i++)
        total += meter->latencies[i];

    size_t bucket = 0;
    for (uint64_t seen = meter->latencies[0]; (double)seen < share * (double)total;)
        seen += meter->latencies[++bucket];
    return (double)least_in_bucket_ns(bucket) / 1000;
}

void meter_report(const struct meter *meter)
{
    double elapsed_ns = (double)MAX(meter->elapsed_ns, 1);
    double cpu_share = (double)meter->cpu_ns / elapsed_ns;
    printf("{\"sent\": %" PRIu64 ", \"received\": %" PRIu64 ", \"seconds\": %.9f, "
           "\"setup_seconds\": %.9f, \"generator_cpu\": %.3f, "
           "\"p50_us\": %.1f, \"p99_us\": %.1f, \"p999_us\": %.1f, \"max_us\": %.1f}\n",
           meter->sent, meter->received, elapsed_ns / SECOND_NS,
           (double)(meter->started_ns - meter->created_ns) / SECOND_NS, cpu_share,
           percentile_us(meter, 0.5), percentile_us(meter, 0.99), percentile_us(meter, 0.999),
           percentile_us(meter, 1));
    fflush(stdout);
}
