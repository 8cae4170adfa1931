#include "server/commands/command_stats.h"

#include <inttypes.h>

#include "common/memory.h"
#include "server/commands/command.h"

void command_stats_init(struct command_stats *stats, const struct command_table *table,
                        size_t worker_count)
{
    *stats = (struct command_stats){
        table, worker_count,
        memory_new_zeroed(worker_count * table->count, sizeof(struct command_figures))};
}

void command_stats_fini(struct command_stats *stats)
{
    free(stats->figures);
}

static struct command_figures *figures_at(const struct command_stats *stats, size_t worker,
                                          size_t row)
{
    return &stats->figures[worker * stats->table->count + row];
}

/* With one writer, it needs no locked instruction. */
static void add(_Atomic uint64_t *figure, uint64_t amount)
{
    atomic_store_explicit(figure, atomic_load_explicit(figure, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

void command_stats_add(struct command_stats *stats, size_t worker, const struct command *command,
                       uint64_t calls, uint64_t time_us)
{
    struct command_figures *figures =
        figures_at(stats, worker, command_table_index(stats->table, command));
    add(&figures->calls, calls);
    add(&figures->time_us, calls * time_us);
}

void command_stats_add_rejected(struct command_stats *stats, size_t worker,
                                const struct command *command)
{
    add(&figures_at(stats, worker, command_table_index(stats->table, command))->rejected_calls, 1);
}

void command_stats_write(const struct command_stats *stats, struct buffer *out)
{
    for (size_t row = 0; row < stats->table->count; row++) {
        uint64_t calls = 0, time_us = 0, rejected_calls = 0;
        for (size_t worker = 0; worker < stats->worker_count; worker++) {
            const struct command_figures *figures = figures_at(stats, worker, row);
            calls += figures->calls;
            time_us += figures->time_us;
            rejected_calls += figures->rejected_calls;
        }
        if (calls + rejected_calls > 0)
            buffer_printf(out,
                          "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64
                          ",usec_per_call=%.2f,rejected_calls=%" PRIu64 "\r\n",
                          stats->table->rows[row]->name, calls, time_us,
                          (double)time_us / (double)MAX(calls, 1), rejected_calls);
    }
}
