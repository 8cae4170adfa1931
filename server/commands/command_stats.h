/* How often each command has run on this node, and for how long. Each worker writes its own
 * figures, and any thread may add them up. */
#pragma once

#include <stdatomic.h>

#include "common/buffer.h"
#include "server/commands/table.h"

struct command_figures {
    _Atomic uint64_t calls;
    _Atomic uint64_t time_us;
    _Atomic uint64_t rejected_calls;
};

struct command_stats {
    const struct command_table *table;
    size_t worker_count;
    struct command_figures *figures; /* by worker, and then by row */
};

void command_stats_init(struct command_stats *stats, const struct command_table *table,
                        size_t worker_count);
void command_stats_fini(struct command_stats *stats);

/* These two are for that worker's thread. Each of the calls took `time_us`. */
void command_stats_add(struct command_stats *stats, size_t worker, const struct command *command,
                       uint64_t calls, uint64_t time_us);
void command_stats_add_rejected(struct command_stats *stats, size_t worker,
                                const struct command *command);

/* The lines of INFO's section. */
void command_stats_write(const struct command_stats *stats, struct buffer *out);
