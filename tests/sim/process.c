#include "tests/sim/process.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdarg.h>

#include "cluster/wire.h"
#include "common/memory.h"
#include "tests/sim/application.h"
#include "tests/sim/checker.h"
#include "tests/sim/forwarding.h"
#include "tests/sim/network.h"
#include "tests/sim/resume/outcomes.h"
#include "tests/sim/resume/server.h"

#define FIRST_PORT 7000
#define MAX_DRIFT_PPM 500
#define MAX_TURN_US 40

/* The linker sends every free() here, which is how we learn what a cluster held. */
static size_t freed_bytes;
void __real_free(void *memory);
void __wrap_free(void *memory);

void __wrap_free(void *memory)
{
    freed_bytes += malloc_usable_size(memory);
    __real_free(memory);
}

/* Takes the place of common/log.c, whose rate limit runs on the real clock. */
void log_write(struct log *log, enum log_level level UNUSED, const char *format, ...)
{
    struct process *process = (struct process *)log;
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    sim_trace(process, "logs: %s", line);
    buffer_append(&process->log, (struct slice){line, strlen(line) + 1});
    checker_on_log(process, line);
    if (process->server)
        outcomes_on_log(process, line);
}

size_t sim_count_log(const struct sim *sim, enum node node, const char *text)
{
    const struct buffer *log = &sim->hosts[node].process->log;
    size_t count = 0;
    for (size_t at = 0; at < log->size; at += strlen(log->data + at) + 1)
        count += strstr(log->data + at, text) != NULL;
    return count;
}

void process_trace_frame(const struct process *to, const struct process *from, enum link_kind kind,
                         struct slice frame)
{
    if (!to->sim->is_tracing)
        return;
    const char *how = kind == LINK_DIRECT ? "direct" : "broadcast";
    struct wire_update update;
    if (wire_kind_of(frame) == WIRE_UPDATE && wire_decode_update(&update, frame) == 0)
        sim_trace(to, "< %s %s update: calls %" PRIu64 "+%zu, settled %" PRIu64 ", floor %" PRIu64,
                  from->name, how, update.batches.position, update.batches.bytes.size,
                  update.settled, update.floor);
    else
        sim_trace(to, "< %s %s hello", from->name, how);
}

struct address sim_address(const struct sim *sim, enum node node)
{
    struct address address = {.port = (uint16_t)(FIRST_PORT + node)};
    snprintf(address.host, sizeof(address.host), "192.0.2.%u", 1 + sim->hosts[node].moves % 250);
    return address;
}

enum node process_node_at(const struct address *address)
{
    return MIN((unsigned)(address->port - FIRST_PORT), NODE_STRANGER);
}

uint64_t process_now_us(const struct process *process)
{
    int64_t now_us = (int64_t)process->sim->now_us;
    return process->clock_offset_us +
           (uint64_t)(now_us + now_us * process->clock_drift_ppm / 1000000);
}

static void on_gather_timer(void *subject)
{
    struct process *process = subject;
    process->is_gather_timer_set = false;
    process_wake(process);
}

static void take_turn(struct process *process)
{
    if (!process->cluster || process->is_frozen)
        return;
    application_work(process);
    forwarding_take_turn(process);
    if (process->server)
        server_take_turn(process);
    cluster_advance(process->cluster, process_now_us(process));
    if (cluster_is_gathering(process->cluster) && !process->is_gather_timer_set) {
        process->is_gather_timer_set = true;
        sim_schedule(process->sim, MILLISECOND_US, on_gather_timer, process);
    }
    if (!process->has_joined && cluster_has_joined(process->cluster)) {
        sim_trace(process, "has joined");
        process->has_joined = true;
    }
    checker_on_turn(process);
    if (cluster_has_left(process->cluster))
        process_end(process);
}

static void on_turn(void *subject)
{
    struct process *process = subject;
    process->is_turn_due = false;
    take_turn(process);
}

static void on_tick(void *subject)
{
    struct process *process = subject;
    take_turn(process);
    if (process->cluster)
        sim_schedule(process->sim,
                     cluster_tick_us(process->cluster) - sim_random(process->sim, MILLISECOND_US),
                     on_tick, process);
}

uint64_t process_wake(struct process *process)
{
    if (!process->is_turn_due)
        sim_schedule(process->sim, sim_random(process->sim, MAX_TURN_US), on_turn, process);
    process->is_turn_due = true;
    return process_now_us(process);
}

struct process *process_new(struct sim *sim, enum node node)
{
    CHECK(!sim_is_running(sim, node));
    struct process *process = NEW(struct process);
    *process = (struct process){
        .sim = sim,
        .id = sim->processes.count,
        .node = node,
        .address = sim_address(sim, node),
        .replay_log_size = sim->hosts[node].settings.replay_log_size,
        .is_running = true,
        .started_us = sim->now_us,
        .links = RING_OF(void *),
    };
    process->clock_offset_us = 1 + sim_random(sim, sim_chance(sim, 50) ? SECOND_US : 1ULL << 44);
    process->clock_drift_ppm = (int64_t)sim_random(sim, 2 * MAX_DRIFT_PPM) - MAX_DRIFT_PPM;
    snprintf(process->name, sizeof(process->name), "%c%zu", 'a' + node, process->id);
    application_init(process);
    checker_init(process);
    pointers_push(&sim->processes, process);
    sim->hosts[node].process = process;
    return process;
}

static void resolve_seeds(struct process *process)
{
    struct address seeds[MAX_NODES + 1];
    size_t count = 0;
    for (enum node node = 0; node <= NODE_STRANGER; node++)
        if (sim_settings(process->sim, process->node)->seeds & 1U << node)
            seeds[count++] = sim_address(process->sim, node);
    cluster_set_seeds(process->cluster, seeds, count, true);
}

void sim_start(struct sim *sim, enum node node)
{
    const struct sim_settings *settings = sim_settings(sim, node);
    struct process *process = process_new(sim, node);
    struct cluster_options options = {
        .name = process->name,
        .address = process->address,
        .secret = slice_of(settings->secret),
        .member_timeout_us = settings->member_timeout_us,
        .replay_log_size = settings->replay_log_size,
        .gather_us = settings->gather_us,
        .log = (struct log *)process,
        .network = network_for(process),
        .application = sim->subscribers ? server_start(process) : application_for(process),
        .peer_callbacks = forwarding_start(process),
    };
    if (settings->binds_wildcard)
        snprintf(options.address.host, sizeof(options.address.host), "0.0.0.0");
    for (size_t i = 0; i < sizeof(options.entropy); i++)
        options.entropy[i] = (char)sim_random(sim, 256);

    sim_trace(process, "starts with seeds %#x", settings->seeds);
    process->cluster = cluster_new(&options, process_now_us(process));
    process->incarnation = cluster_status(process->cluster).incarnation;
    resolve_seeds(process);
    on_tick(process);
}

size_t process_end(struct process *process)
{
    sim_trace(process, process->was_powered_off ? "is powered off" : "ends");
    forwarding_stop(process);
    size_t freed_before = freed_bytes;
    if (process->cluster) {
        cluster_free(process->cluster);
        CHECK(process->links.count == 0);
    }
    size_t held = freed_bytes - freed_before;
    process->cluster = NULL;
    process->is_running = false;
    process->is_frozen = false;
    application_stop(process);
    if (process->server)
        server_stop(process);
    network_unplug(process);
    network_resume(process->sim);
    return held;
}

void process_free(struct process *process)
{
    ring_fini(&process->links);
    ring_fini(&process->messages);
    ring_fini(&process->views);
    buffer_fini(&process->log);
    free(process);
}

void sim_crash(struct sim *sim, enum node node)
{
    process_end(sim->hosts[node].process);
}

void sim_power_off(struct sim *sim, enum node node)
{
    sim->hosts[node].process->was_powered_off = true;
    sim_crash(sim, node);
}

void sim_leave(struct sim *sim, enum node node)
{
    struct process *process = sim->hosts[node].process;
    sim_trace(process, "leaves");
    process->is_leaving = true;
    application_close_clients(process);
    forwarding_close(process);
    if (process->server)
        server_drain(process);
    else
        cluster_leave(process->cluster);
    process_wake(process);
}

void sim_move(struct sim *sim, enum node node)
{
    CHECK(!sim_is_running(sim, node));
    sim->hosts[node].moves++;
    for (enum node other = 0; other < MAX_NODES; other++)
        if (sim_is_running(sim, other))
            resolve_seeds(sim->hosts[other].process);
}

void sim_freeze(struct sim *sim, enum node node)
{
    sim_trace(sim->hosts[node].process, "freezes");
    sim->hosts[node].process->is_frozen = true;
}

void sim_thaw(struct sim *sim, enum node node)
{
    struct process *process = sim->hosts[node].process;
    if (!process || !process->is_frozen)
        return;
    sim_trace(process, "thaws");
    process->is_frozen = false;
    process->thawed_us = sim->now_us;
    process_wake(process);
    network_resume(sim);
}

bool sim_is_running(const struct sim *sim, enum node node)
{
    return sim->hosts[node].process && sim->hosts[node].process->is_running;
}

bool sim_is_serving(const struct sim *sim, enum node node)
{
    const struct process *process = sim->hosts[node].process;
    return sim_is_running(sim, node) && process->has_joined && !process->is_frozen &&
           !process->is_leaving;
}

struct cluster_status sim_status(const struct sim *sim, enum node node)
{
    return cluster_status(sim->hosts[node].process->cluster);
}
