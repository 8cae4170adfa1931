/* Takes the place of common/log.c and common/base.c. A node's log is its process, and an error in
 * it needs a cause that the run has brought about. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "tests/sim/store/process.h"

static bool has_cause(const struct process *process, const char *line)
{
    if (strstr(line, strerror(EIO)))
        return process->has_had_disk_error;
    if (strstr(line, strerror(ENOSPC)) || strstr(line, "its disk is full"))
        return process->has_had_full_disk;
    /* It may hear of a new store from one node, before it hears that the others have founded it. */
    if (strstr(line, "are empty, but the cluster has had") &&
        process->wiring.tracker.last_route_id == 0)
        return true;
    return process->host->world->has_lost_store && strstr(line, "refusing commands of the store");
}

void log_write(struct log *log, enum log_level level, const char *format, ...)
{
    const struct process *process = (const struct process *)log;
    const struct host *host = process->host;
    if (process->is_dead || (level < LOG_ERROR && !host->world->is_tracing))
        return;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    host_trace(host, "logs: %s", line);
    if (level == LOG_ERROR && !has_cause(process, line))
        world_fail(host->world, "error: %s logs: %s", host->name, line);
}

void check_failed(const char *file, int line, const char *condition)
{
    fprintf(stderr, "At %s:%d, check: %s\n", file, line, condition);
    abort();
}
