#include "tests/sim/forwarding.h"

#include <errno.h>

#include "common/memory.h"
#include "server/commands/dispatch.h"
#include "server/commands/table.h"
#include "server/store/server.h"
#include "server/store/wiring.h"
#include "tests/sim/jobs.h"
#include "tests/sim/process.h"

/* For a session from the tracker, or the other way round. */
struct envelope {
    enum {
        MESSAGE_FOR_SESSION,
        ROUTE_FOR_SESSION,
        REQUEST_FOR_TRACKER,
    } kind;
    struct blob *blob;
    uint64_t route_id;
};

struct forwarding {
    struct process *process;
    struct session sessions[FORWARDING_WORKERS];
    uint64_t last_ready_us[FORWARDING_WORKERS];
    struct ring for_sessions[FORWARDING_WORKERS];
    struct ring from_sessions;
    struct wiring wiring;
    struct list tasks[THREAD_COUNT];
    struct command_table commands;
    uint64_t steps_to_failure;
    bool is_ending;
};

static void post_envelope(struct forwarding *self, struct ring *mailbox, struct envelope envelope)
{
    if (self->wiring.is_closed)
        return;
    blob_ref(envelope.blob);
    *(struct envelope *)ring_push(mailbox) = envelope;
    process_wake(self->process);
}

static void deliver(struct forwarding *self, size_t worker, struct envelope envelope)
{
    uint64_t now_us = process_now_us(self->process);
    struct session *session = &self->sessions[worker];
    switch (envelope.kind) {
    case MESSAGE_FOR_SESSION:
        session_on_message(session, envelope.blob->bytes);
        break;
    case ROUTE_FOR_SESSION:
        if (session->route.state == ROUTE_READY)
            self->last_ready_us[worker] = now_us;
        session_set_route(session, (const void *)envelope.blob->bytes.data, now_us);
        break;
    case REQUEST_FOR_TRACKER:
        tracker_from_session(&self->wiring.tracker, envelope.route_id, envelope.blob);
    }
}

static void empty_mailbox(struct forwarding *self, struct ring *mailbox, size_t worker)
{
    for (const struct envelope *next; (next = ring_at(mailbox, 0));) {
        struct envelope envelope = *next;
        ring_pop(mailbox);
        if (!self->wiring.is_closed)
            deliver(self, worker, envelope);
        blob_unref(envelope.blob);
    }
    ring_fini(mailbox);
}

static void post(void *context, enum store_thread thread, struct task *task,
                 void (*run)(struct task *task))
{
    struct forwarding *self = context;
    task->run = run;
    list_append(&self->tasks[thread], &task->link);
    process_wake(self->process);
}

static void step_towards_failure(struct forwarding *self)
{
    if (self->steps_to_failure == 0 || --self->steps_to_failure > 0)
        return;
    sim_trace(self->process, "has a fault of the disk");
    records_fail(server_begin(&self->wiring.replica.server)->records, -EIO);
}

static const struct store_command *find_command(const void *context, const struct slice *arguments,
                                                size_t count)
{
    struct forwarding *self = ((const struct process *)context)->forwarding;
    step_towards_failure(self);
    return dispatch_find_for_store(&self->commands, arguments, count);
}

static void run_tasks(struct forwarding *self, enum store_thread thread)
{
    for (struct list *link; (link = list_pop(&self->tasks[thread]));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
    }
}

static void run_replica(struct forwarding *self)
{
    run_tasks(self, THREAD_REPLICA);
    if (!self->wiring.is_running[THREAD_REPLICA])
        return;
    const struct replica *replica = &self->wiring.replica;
    if (replica->server.epoch != 0)
        jobs_on_serving(self->process);
    /* No checkpoint may come between the fault and its turn. */
    if (replica->server.epoch != 0 && replica->inbox.count > 0 &&
        !replica->server.wants_checkpoint &&
        (replica->checkpoint_us == 0 || replica->checkpoint_us > process_now_us(self->process)))
        step_towards_failure(self);
    if (wiring_advance(&self->wiring, THREAD_REPLICA) <= process_now_us(self->process))
        process_wake(self->process);
}

static uint64_t now_us(void *self)
{
    return process_now_us(((struct forwarding *)self)->process);
}

static uint64_t wall_us(void *self)
{
    return ((struct forwarding *)self)->process->sim->now_us;
}

static void send_unicast(void *self, uint64_t peer, enum unicast_lane lane, struct blob *message)
{
    cluster_send_unicast(((struct forwarding *)self)->process->cluster, peer, lane, message);
}

static void to_session(void *context, uint32_t worker, struct blob *message)
{
    struct forwarding *self = context;
    post_envelope(self, &self->for_sessions[worker],
                  (struct envelope){MESSAGE_FOR_SESSION, message, 0});
}

static void on_route(void *context, const struct route *route)
{
    struct forwarding *self = context;
    struct blob *copy = blob_copy((struct slice){(const char *)route, sizeof(*route)});
    for (size_t worker = 0; worker < FORWARDING_WORKERS; worker++)
        post_envelope(self, &self->for_sessions[worker],
                      (struct envelope){ROUTE_FOR_SESSION, copy, 0});
    blob_unref(copy);
}

static void on_health(void *self UNUSED, const struct store_health *health UNUSED)
{
}

static void from_session(void *context, uint64_t route_id, struct blob *request)
{
    struct forwarding *self = context;
    post_envelope(self, &self->from_sessions,
                  (struct envelope){REQUEST_FOR_TRACKER, request, route_id});
}

static void on_unicast(void *process, uint64_t peer, enum unicast_lane lane, struct blob *message)
{
    struct cluster_peer_callbacks real =
        wiring_peer_callbacks(&((struct process *)process)->forwarding->wiring);
    real.on_unicast(real.context, peer, lane, message);
}

static void on_peer(void *process, uint64_t peer, enum peer_state state)
{
    struct forwarding *self = ((struct process *)process)->forwarding;
    if (!self)
        return;
    sim_trace(process, "finds peer %d in state %d", (int)peer, state);
    wiring_peer_callbacks(&self->wiring).on_peer(&self->wiring, peer, state);
}

struct cluster_peer_callbacks forwarding_start(struct process *process)
{
    static const struct hash_key key;
    static const struct wiring_host host = {post,     now_us,    wall_us, send_unicast, to_session,
                                            on_route, on_health, NULL,    NULL};
    if (!process->sim->jobs)
        return (struct cluster_peer_callbacks){0};

    struct forwarding *self = process->forwarding = NEW(struct forwarding);
    self->process = process;
    self->from_sessions = RING_OF(struct envelope);
    for (enum store_thread thread = 0; thread < THREAD_COUNT; thread++)
        list_init(&self->tasks[thread]);
    for (uint32_t worker = 0; worker < FORWARDING_WORKERS; worker++) {
        struct session_options options = {worker, 1 + sim_random(process->sim, INT64_MAX), self,
                                          from_session};
        self->for_sessions[worker] = RING_OF(struct envelope);
        self->last_ready_us[worker] = process_now_us(process);
        session_init(&self->sessions[worker], &options, process_now_us(process));
    }
    wiring_init(&self->wiring,
                &(struct wiring_options){.name = process->node == NODE_A ? "a" : "another",
                                         .queue_nodes = "a",
                                         .server = {.key = &key,
                                                    .log = (struct log *)process,
                                                    .find_command = find_command,
                                                    .commands = process},
                                         .host = &host,
                                         .context = self});
    command_table_init(&self->commands);
    if (process->node == NODE_A)
        wiring_start_replica(&self->wiring, (struct replica_folder){0},
                             jobs_open_store(process->sim));
    return (struct cluster_peer_callbacks){process, on_unicast, on_peer};
}

static size_t count_mail(const struct forwarding *self)
{
    size_t count = self->from_sessions.count;
    for (size_t worker = 0; worker < FORWARDING_WORKERS; worker++)
        count += self->for_sessions[worker].count + session_has_work(&self->sessions[worker]);
    for (enum store_thread thread = 0; thread < THREAD_COUNT; thread++)
        count += !list_is_empty(&self->tasks[thread]);
    return count;
}

void forwarding_take_turn(struct process *process)
{
    struct forwarding *self = process->forwarding;
    if (!self || self->wiring.is_closed)
        return;
    if (process->has_joined && !self->wiring.tracker.is_serving)
        tracker_set_serving(&self->wiring.tracker, true);
    for (size_t worker = 0; worker < FORWARDING_WORKERS; worker++) {
        if (sim_chance(process->sim, 60)) {
            empty_mailbox(self, &self->for_sessions[worker], worker);
            session_advance(&self->sessions[worker], process_now_us(process));
        }
    }
    if (sim_chance(process->sim, 60)) {
        empty_mailbox(self, &self->from_sessions, 0);
        run_tasks(self, THREAD_TRACKER);
    }
    if (sim_chance(process->sim, 60))
        run_replica(self);
    if (count_mail(self) > 0)
        process_wake(process);
}

static void abort_sessions(struct forwarding *self)
{
    self->is_ending = true;
    for (size_t worker = 0; worker < FORWARDING_WORKERS; worker++)
        session_abort(&self->sessions[worker]);
}

void forwarding_close(struct process *process)
{
    struct forwarding *self = process->forwarding;
    if (!self)
        return;
    abort_sessions(self);
    wiring_close(&self->wiring);
    run_replica(self);
    wiring_end(&self->wiring, THREAD_REPLICA, true);
    run_tasks(self, THREAD_TRACKER);
}

void forwarding_stop(struct process *process)
{
    struct forwarding *self = process->forwarding;
    if (!self)
        return;
    abort_sessions(self);
    self->wiring.is_closed = true;
    for (size_t worker = 0; worker < FORWARDING_WORKERS; worker++)
        empty_mailbox(self, &self->for_sessions[worker], worker);
    empty_mailbox(self, &self->from_sessions, 0);
    for (enum store_thread thread = 0; thread < THREAD_COUNT; thread++) {
        wiring_end(&self->wiring, thread, false);
        run_tasks(self, thread);
    }
    command_table_fini(&self->commands);
    wiring_fini(&self->wiring);
    free(self);
    process->forwarding = NULL;
}

struct session *forwarding_session(const struct process *process, size_t worker)
{
    return &process->forwarding->sessions[worker];
}

uint64_t forwarding_outage_us(const struct process *process, size_t worker)
{
    return process_now_us(process) - process->forwarding->last_ready_us[worker];
}

bool forwarding_is_ending(const struct process *process)
{
    return process->forwarding->is_ending;
}

void forwarding_fail_commit(struct process *process, uint64_t steps)
{
    process->forwarding->steps_to_failure = steps;
}

bool forwarding_has_failed(const struct process *process)
{
    return process->forwarding->wiring.replica.retry_us != 0;
}

bool forwarding_is_idle(const struct process *process)
{
    const struct forwarding *self = process->forwarding;
    const struct server *server = &self->wiring.replica.server;
    size_t held = server->requests.count + server->blocked.count + server->blocked.lines.count +
                  server->outgoing.count + server->absent_peers.count +
                  self->wiring.replica.inbox.count + count_mail(self);
    for (size_t worker = 0; worker < FORWARDING_WORKERS; worker++)
        held += !session_is_idle(&self->sessions[worker]) + self->sessions[worker].by_number.count;

    size_t running = 0, known = 0, sessions = 0;
    for (enum node node = 0; node < MAX_NODES; node++)
        running += sim_is_running(process->sim, node);
    LIST_FOR_EACH (link, &self->wiring.tracker.statuses)
        known++;
    if (self->wiring.is_running[THREAD_REPLICA])
        LIST_FOR_EACH (link, &server->sessions)
            sessions++;
    return held == 0 && known == running && sessions <= running * FORWARDING_WORKERS;
}
