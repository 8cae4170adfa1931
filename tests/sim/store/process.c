#include "tests/sim/store/process.h"

#include "common/memory.h"
#include "tests/sim/store/audit.h"
#include "tests/sim/store/clients.h"
#include "tests/sim/store/folder.h"
#include "tests/sim/store/network.h"

/* So that no clock starts at zero. */
#define BOOT_US (100 * SECOND_US)
#define WORKER_TICK_US (50 * MILLISECOND_US)
#define POLL_US (5 * MILLISECOND_US)
#define HANDOVER_US (500 * MILLISECOND_US)

/* Between the tracker and the session. */
struct delivery {
    struct task task;
    struct process *process;
    void (*run)(const struct delivery *delivery);
    uint64_t route_id;
    struct blob *blob;
};

static struct world *world_of(const struct process *process)
{
    return process->host->world;
}

static uint64_t now_us(void *process)
{
    return BOOT_US + world_of(process)->now_us;
}

static void post(void *context, enum store_thread thread, struct task *task,
                 void (*run)(struct task *task))
{
    thread_post(&((struct process *)context)->threads[thread].is, task, run);
}

static void on_delivery(struct task *task)
{
    struct delivery *delivery = CONTAINER_OF(task, struct delivery, task);
    if (!delivery->process->wiring.is_closed)
        delivery->run(delivery);
    blob_unref(delivery->blob);
    free(delivery);
}

static void deliver(enum store_thread thread, struct delivery contents)
{
    struct delivery *delivery = memory_new(sizeof(*delivery));
    *delivery = contents;
    blob_ref(contents.blob);
    post(contents.process, thread, &delivery->task, on_delivery);
}

static void run_session_message(const struct delivery *delivery)
{
    session_on_message(&delivery->process->session, delivery->blob->bytes);
}

static void to_session(void *process, uint32_t worker UNUSED, struct blob *message)
{
    deliver(THREAD_WORKER, (struct delivery){.process = process, run_session_message, 0, message});
}

static void run_route(const struct delivery *delivery)
{
    session_set_route(&delivery->process->session, (const void *)delivery->blob->bytes.data,
                      now_us(delivery->process));
}

static void on_route(void *process, const struct route *route)
{
    struct blob *copy = blob_copy((struct slice){(const char *)route, sizeof(*route)});
    deliver(THREAD_WORKER, (struct delivery){.process = process, run_route, 0, copy});
    blob_unref(copy);
}

static void run_from_session(const struct delivery *delivery)
{
    tracker_from_session(&delivery->process->wiring.tracker, delivery->route_id, delivery->blob);
}

static void from_session(void *process, uint64_t route_id, struct blob *message)
{
    deliver(THREAD_TRACKER,
            (struct delivery){.process = process, run_from_session, route_id, message});
}

static void on_health(void *process UNUSED, const struct store_health *health UNUSED)
{
}

static void send_unicast(void *context, uint64_t peer, enum unicast_lane lane, struct blob *message)
{
    struct process *process = context;
    if (process->is_dead)
        return;
    if (lane == LANE_CONSENSUS)
        audit_message(process->host, message->bytes);
    network_send(process, peer, lane, message);
}

static void advance(struct process *process, enum store_thread which)
{
    struct thread *thread = &process->threads[which].is;
    if (which == THREAD_WORKER) {
        session_advance(&process->session, now_us(process));
        if (session_has_work(&process->session))
            thread_wake_at(thread, 0);
        else if (session_needs_ticks(&process->session))
            thread_wake_at(thread, world_of(process)->now_us + WORKER_TICK_US);
    } else if (which != THREAD_TRACKER && process->wiring.is_running[which]) {
        if (world_of(process)->climate.runs_ahead)
            process->wiring.replica.inbox_size = GIB;
        uint64_t due_us = wiring_advance(&process->wiring, which);
        thread_wake_at(thread, MIN(due_us, now_us(process) + SECOND_US) - BOOT_US);
    }
}

static void take_turn(struct thread *thread)
{
    struct process_thread *own = CONTAINER_OF(thread, struct process_thread, is);
    struct process *process = own->process;
    thread_run_tasks(thread);
    advance(process, (enum store_thread)(own - process->threads));
    if (process->is_dead)
        process_kill(process->host);
}

enum fate process_on_disk_operation(struct process *process)
{
    struct world *world = world_of(process);
    if (process->is_dead)
        return FATE_IS_VOID;
    if (process->steps_to_fault == 0 || --process->steps_to_fault > 0)
        return FATE_SUCCEEDS;
    host_trace(process->host, "%s in an operation of the disk",
               process->fault == DISK_FAILS ? "has an error" : "dies");
    process->has_had_disk_error = true;
    if (process->fault == DISK_FAILS)
        return FATE_BREAKS_OFF;
    /* The disk holds up only one thread, so what that has just sent may well get out. */
    if (world_chance(world, 70))
        thread_run_tasks(&process->threads[THREAD_TRACKER].is);
    process->is_dead = true;
    return FATE_BREAKS_OFF;
}

static int sync_slowly(void *log_file)
{
    struct host *host = CONTAINER_OF(log_file, struct host, log_file);
    thread_stall(&host->process->threads[THREAD_CONSENSUS].is,
                 world_random(host->world, host->world->climate.sync_us));
    return memory_file_disk(log_file, 0).sync(log_file);
}

static void on_join_timer(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, join_timer);
    struct world *world = world_of(process);
    if (world->now_us >= process->frozen_until_us && network_has_met_all(process))
        tracker_set_serving(&process->wiring.tracker, true);
    else
        timer_set(world, timer, world->now_us + POLL_US);
}

static void run_thread_to_its_end(struct process *process, enum store_thread thread)
{
    thread_run_tasks(&process->threads[thread].is);
    advance(process, thread);
    wiring_end(&process->wiring, thread, true);
}

static void on_stop_timer(struct timer *timer)
{
    struct process *process = CONTAINER_OF(timer, struct process, stop_timer);
    struct world *world = world_of(process);
    if (world->now_us < process->frozen_until_us ||
        (tracker_can_hand_over(&process->wiring.tracker) &&
         world->now_us < process->stop_deadline_us)) {
        timer_set(world, timer, world->now_us + POLL_US);
        return;
    }
    wiring_close(&process->wiring);
    run_thread_to_its_end(process, THREAD_CONSENSUS);
    run_thread_to_its_end(process, THREAD_REPLICA);
    thread_run_tasks(&process->threads[THREAD_TRACKER].is);
    if (!process->is_dead)
        network_say_goodbye(process);
    process_kill(process->host);
}

static struct process *process_new(struct host *host)
{
    struct world *world = host->world;
    struct process *process = NEW(struct process);
    process->host = host;
    process->named = world->named;
    process->has_had_full_disk = host->log_file.is_full;
    char *end = process->queue_nodes;
    FOR_EACH_HOST (named, world, world->named)
        end = stpcpy(stpcpy(end, end > process->queue_nodes ? "," : ""), named->name);
    for (size_t i = 0; i < COUNT_OF(process->threads); i++) {
        process->threads[i].process = process;
        thread_init(&process->threads[i].is, world, take_turn);
    }
    timer_init(&process->join_timer, on_join_timer);
    timer_init(&process->stop_timer, on_stop_timer);
    list_append(&world->processes, &process->link);
    return process;
}

static void start_copy(struct process *process)
{
    struct host *host = process->host;
    struct world *world = host->world;
    struct replica_folder folder = host_folder_functions(host);
    struct buffer error = {0};
    wiring_start_replica(&process->wiring, folder, folder.open(host, &error));
    struct consensus_options options = {
        .max_log_size = world->climate.max_log_size,
        .entropy = world_random(world, UINT64_MAX),
        .disk = memory_file_disk(&host->log_file, world->climate.segment_size)};
    options.disk.sync = sync_slowly;
    if (process->wiring.options.is_replicated &&
        !wiring_start_consensus(&process->wiring, options, &error))
        world_fail(world, "recovery: %s cannot start: %.*s", host->name, (int)error.size,
                   error.data);
    thread_wake_at(&process->threads[THREAD_REPLICA].is, 0);
    thread_wake_at(&process->threads[THREAD_CONSENSUS].is, 0);
}

void process_start(struct host *host)
{
    static const struct hash_key key;
    static const struct wiring_host functions = {
        post, now_us, now_us, send_unicast, to_session, on_route, on_health, NULL, NULL};
    struct world *world = host->world;
    if (host->process)
        return;
    bool is_named = world->named & host->bit;
    bool is_replicated =
        host_set_count(world->named) > 1 && (is_named || host_folder_has_log(host));
    struct process *process = host->process = process_new(host);
    host_trace(host, "starts with queue-node %s", process->queue_nodes);
    wiring_init(&process->wiring,
                &(struct wiring_options){.name = host->name,
                                         .queue_nodes = process->queue_nodes,
                                         .is_replicated = is_replicated,
                                         .server = {.key = &key,
                                                    .log = (struct log *)process,
                                                    .find_command = clients_find_command,
                                                    .commands = world->clients},
                                         .host = &functions,
                                         .context = process});
    session_init(
        &process->session,
        &(struct session_options){0, 1 + world_random(world, INT64_MAX), process, from_session},
        now_us(process));
    if (is_replicated || is_named)
        start_copy(process);
    timer_set(world, &process->join_timer, world->now_us + POLL_US);
    clients_connect(host);
}

void process_kill(struct host *host)
{
    struct process *process = host->process;
    if (!process)
        return;
    host_trace(host, "ends");
    if (process->is_dead && process->fault == DISK_LOSES_POWER)
        memory_file_lose_power(&host->log_file);
    process->is_dead = process->wiring.is_closed = true;
    clients_disconnect(host);
    for (enum store_thread thread = 0; thread < THREAD_COUNT; thread++)
        wiring_end(&process->wiring, thread, false);
    for (size_t i = 0; i < COUNT_OF(process->threads); i++) {
        thread_run_tasks(&process->threads[i].is);
        thread_cancel(&process->threads[i].is);
    }
    list_remove(&process->join_timer.link);
    list_remove(&process->stop_timer.link);
    wiring_fini(&process->wiring);
    host->process = NULL;
}

void process_stop(struct host *host)
{
    struct process *process = host->process;
    struct world *world = host->world;
    if (!process || process->stop_deadline_us != 0)
        return;
    host_trace(host, "is told to stop");
    uint64_t drained_us = world->now_us + world_random(world, 20 * MILLISECOND_US);
    process->stop_deadline_us = drained_us + HANDOVER_US;
    list_remove(&process->join_timer.link);
    wiring_leave(&process->wiring);
    timer_set(world, &process->stop_timer, drained_us);
}

void process_freeze(struct process *process, uint64_t duration_us)
{
    process->frozen_until_us =
        MAX(process->frozen_until_us, world_of(process)->now_us) + duration_us;
    for (size_t i = 0; i < COUNT_OF(process->threads); i++)
        thread_stall(&process->threads[i].is, duration_us);
}

void process_heal(struct process *process)
{
    process->frozen_until_us = process->steps_to_fault = 0;
    for (size_t i = 0; i < COUNT_OF(process->threads); i++)
        thread_resume(&process->threads[i].is);
}
