#include "tests/sim/sim.h"

#include "common/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/network.h"
#include "tests/sim/process.h"
#include "tests/sim/resume/subscribers.h"

#define MAX_SETTLE_US (20 * SECOND_US)
/* What an idle node may hold: itself, and a share for each member, seed and departed process. */
#define BASE_BYTES (16 * KIB)
#define BYTES_PER_NODE (4 * KIB)
#define BYTES_PER_PROCESS 128

struct sim *sim_new(uint64_t seed)
{
    struct sim *sim = NEW(struct sim);
    sim->random = seed;
    sim->is_tracing = getenv("SIM_TRACE") != NULL;
    sim->processes = sim->clients = sim->messages = sim->links = sim->overheard = RING_OF(void *);
    sim->recording = RING_OF(struct recorded_frame);
    list_init(&sim->stalled_lanes);
    for (enum node node = 0; node < MAX_NODES; node++)
        sim->hosts[node].settings = (struct sim_settings){.secret = SIM_SECRET,
                                                          .member_timeout_us = MEMBER_TIMEOUT_US,
                                                          .replay_log_size = 64 * MIB};
    return sim;
}

void sim_free(struct sim *sim)
{
    for (enum node node = 0; node <= NODE_STRANGER; node++)
        if (sim_is_running(sim, node))
            sim_crash(sim, node);
    network_fini(sim);
    if (sim->subscribers)
        subscribers_free(sim);
    for (struct sim_client *client; (client = pointers_at(&sim->clients, 0)); free(client)) {
        ring_fini(&client->unread);
        ring_fini(&client->due);
        ring_pop(&sim->clients);
    }
    for (struct sim_message *message; (message = pointers_at(&sim->messages, 0)); free(message)) {
        ring_fini(&message->receipts);
        ring_pop(&sim->messages);
    }
    for (size_t i = 0; i < sim->processes.count; i++)
        process_free(pointers_at(&sim->processes, i));
    ring_fini(&sim->clients);
    ring_fini(&sim->messages);
    ring_fini(&sim->processes);
    free(sim->events);
    free(sim);
}

struct sim_settings *sim_settings(struct sim *sim, enum node node)
{
    return &sim->hosts[node].settings;
}

struct sim_expectations *sim_expect(struct sim *sim)
{
    return &sim->expectations;
}

void sim_start_cluster(struct sim *sim, unsigned count)
{
    for (enum node node = 0; node < count; node++) {
        sim_settings(sim, node)->seeds = (1U << count) - 1;
        sim_start(sim, node);
    }
    sim_settle(sim);
}

static struct process *find_unsettled(const struct sim *sim)
{
    for (enum node node = 0; node < MAX_NODES; node++) {
        struct process *process = sim->hosts[node].process;
        if (sim_is_running(sim, node) &&
            !(network_is_clear(process) && checker_is_settled(process)))
            return process;
    }
    return NULL;
}

void sim_settle(struct sim *sim)
{
    uint64_t deadline_us = sim->now_us + MAX_SETTLE_US;
    for (const struct process *process; (process = find_unsettled(sim)); sim_advance_ms(sim, 10))
        if (sim->now_us > deadline_us)
            checker_fail(process, "convergence: it does not settle");
    struct sim_client *client;
    for (size_t i = 0; (client = pointers_at(&sim->clients, i)); i++)
        if (client->is_connected)
            checker_on_settled(client);
    uint64_t settled_us = sim->now_us;
    for (size_t i = 0; (client = pointers_at(&sim->clients, i)); i++)
        while (client->is_connected && checker_awaits_close(client, sim->now_us - settled_us))
            sim_advance_ms(sim, 100);
}

static bool is_any_log_kept(const struct sim *sim)
{
    for (enum node node = 0; node < MAX_NODES; node++)
        if (sim_is_running(sim, node) && sim_status(sim, node).log_bytes > 0)
            return true;
    return false;
}

void sim_check_memory(struct sim *sim)
{
    sim_settle(sim);
    sim_advance_ms(sim, MINUTE_MS + 5 * MEMBER_TIMEOUT_MS);
    /* A dead member's last frames may come a minute late, and it is waited for a minute more. */
    for (int waited_s = 0; waited_s < 120 && is_any_log_kept(sim); waited_s++)
        sim_advance_ms(sim, 1000);
    sim_settle(sim);
    size_t limit = BASE_BYTES + sim->processes.count * BYTES_PER_PROCESS;
    for (enum node node = 0; node < MAX_NODES; node++)
        limit += sim->hosts[node].process ? BYTES_PER_NODE : 0;

    for (enum node node = 0; node < MAX_NODES; node++) {
        if (!sim_is_running(sim, node))
            continue;
        size_t log_bytes = sim_status(sim, node).log_bytes;
        size_t held = process_end(sim->hosts[node].process);
        if (held > limit || log_bytes > 0)
            checker_fail(sim->hosts[node].process, "bounds: when idle it holds %zu bytes", held);
    }
}

struct sim_route *sim_route(struct sim *sim, enum node from, enum node to)
{
    return &sim->routes[from][to];
}

void sim_partition(struct sim *sim, enum node a, enum node b)
{
    sim_route(sim, a, b)->is_cut = true;
    sim_route(sim, b, a)->is_cut = true;
}

void sim_isolate(struct sim *sim, enum node node)
{
    for (enum node other = 0; other < MAX_NODES; other++)
        if (other != node)
            sim_partition(sim, node, other);
}

void sim_heal(struct sim *sim)
{
    memset(sim->routes, 0, sizeof(sim->routes));
    for (enum node node = 0; node < MAX_NODES; node++) {
        sim_settings(sim, node)->work_us = 0;
        sim_settings(sim, node)->is_congested = false;
        sim_thaw(sim, node);
    }
    network_resume(sim);
}
