#include "tests/sim/resume/history.h"

#define FRESH_US (100 * MILLISECOND_US)

static uint64_t *last_run(struct server *server, const struct worker *source)
{
    return table_at(&server->last_run, source->id);
}

static uint64_t made_us(const struct worker *source, uint64_t sequence)
{
    return *(uint64_t *)ring_at(&source->made_us, sequence - 1);
}

void history_on_run(struct worker *worker, struct stamp stamp)
{
    struct server *server = worker->server;
    const struct sim *sim = sim_of(worker);
    const struct worker *source = pointers_at(&sim->subscribers->workers, (uint32_t)stamp.source);
    uint64_t age_us = sim->now_us - made_us(source, stamp.sequence);
    if (age_us > FRESH_US)
        server->slow_us = sim->now_us;
    if (worker != server->workers)
        return;
    /* It may have taken the source's subscribers for absent, and forgotten them. */
    if (age_us > sim->subscribers->settings.window_us / 2)
        server->late_us = sim->now_us;
    uint64_t *last = last_run(server, source);
    if (stamp.sequence > *last + 1) {
        sim_trace(server->process, "passes over batches %zu to %zu of w%zu", (size_t)*last + 1,
                  (size_t)stamp.sequence - 1, source->id);
        server->skipped_us = MAX(server->skipped_us, made_us(source, stamp.sequence - 1));
        if (*last > 0 || server->has_lost)
            server->hole_us = sim->now_us;
    }
    *last = stamp.sequence;
}

uint64_t history_find_running(const struct sim *sim)
{
    uint64_t found = 0;
    for (enum node node = 0; node < MAX_NODES; node++)
        if (sim_is_running(sim, node))
            found |= process_bit(sim->hosts[node].process);
    return found;
}

uint64_t history_find_run(const struct worker *source, uint64_t sequence)
{
    uint64_t found = 0;
    const struct process *process;
    for (size_t i = 0; (process = pointers_at(&sim_of(source)->processes, i)); i++)
        if (*last_run(process->server, source) >= sequence &&
            process->server->skipped_us < made_us(source, sequence))
            found |= process_bit(process);
    return found;
}

bool history_has_run_until(struct server *server, const struct worker *source, uint64_t until_us)
{
    uint64_t next = *last_run(server, source) + 1;
    return next > source->made_us.count || made_us(source, next) >= until_us;
}

static bool lacks_any(struct server *server, uint64_t until_us, const struct worker *needed)
{
    const struct worker *source;
    for (size_t i = 0; (source = pointers_at(&server->process->sim->subscribers->workers, i));
         i++) {
        if (!history_has_run_until(server, source, until_us) &&
            (source->server->ended_us >= until_us || source == needed))
            return true;
    }
    return false;
}

uint64_t history_find_current(const struct sim *sim, uint64_t since_us)
{
    uint64_t found = 0;
    for (enum node node = 0; node < MAX_NODES; node++) {
        struct server *server = sim_is_running(sim, node) ? sim->hosts[node].process->server : NULL;
        if (server && MAX(server->joined_us, server->slow_us) < since_us &&
            !lacks_any(server, sim->now_us - FRESH_US, NULL))
            found |= process_bit(server->process);
    }
    return found;
}

uint64_t history_find_ahead(struct server *server)
{
    const struct sim *sim = server->process->sim;
    uint64_t found = 0;
    const struct worker *source;
    for (size_t i = 0; (source = pointers_at(&sim->subscribers->workers, i)); i++)
        for (enum node node = 0; node < MAX_NODES && source->server->ended_us != NEVER; node++)
            if (sim_is_running(sim, node) &&
                *last_run(sim->hosts[node].process->server, source) > *last_run(server, source))
                found |= process_bit(sim->hosts[node].process);
    return found;
}

bool history_was_any_slow(const struct sim *sim, uint64_t since_us)
{
    const struct process *process;
    for (size_t i = 0; (process = pointers_at(&sim->processes, i)); i++)
        if (process->server->slow_us >= since_us ||
            (process->is_running && lacks_any(process->server, sim->now_us - FRESH_US, NULL)))
            return true;
    return false;
}

uint64_t history_find_whole(const struct sim *sim, uint64_t since_us)
{
    uint64_t found = 0;
    const struct process *process;
    for (size_t i = 0; (process = pointers_at(&sim->processes, i)); i++) {
        const struct server *server = process->server;
        if (MAX(MAX(server->skipped_us, server->hole_us), server->late_us) < since_us)
            found |= process_bit(process);
    }
    return found;
}

uint64_t history_find_past(const struct worker *needed, uint64_t until_us)
{
    uint64_t found = 0;
    const struct process *process;
    for (size_t i = 0; (process = pointers_at(&sim_of(needed)->processes, i)); i++)
        if (!lacks_any(process->server, until_us, needed))
            found |= process_bit(process);
    return found;
}

uint64_t history_find_hearing(const struct worker *source, uint64_t since_us)
{
    const struct sim *sim = sim_of(source);
    uint64_t until_us = sim->now_us - MIN(sim->subscribers->settings.window_us / 2, sim->now_us);
    uint64_t found = 0;
    const struct process *process;
    for (size_t i = 0; (process = pointers_at(&sim->processes, i)); i++)
        if (history_has_run_until(process->server, source, until_us) &&
            process->server->late_us < since_us)
            found |= process_bit(process);
    return found;
}
