#include "tests/sim/forwarding.h"

#include <errno.h>

#include "common/memory.h"
#include "server/commands/dispatch.h"
#include "server/commands/table.h"
#include "server/store/leader_tracker.h"
#include "server/store/server.h"
#include "tests/sim/jobs.h"
#include "tests/sim/process.h"

#define RETRY_US (100 * MILLISECOND_US)

enum thread {
    THREAD_TRACKER = FORWARDING_WORKERS, /* those before it have a session each */
    THREAD_SERVER,
    THREAD_COUNT,
};

struct forwarding {
    struct process *process;
    struct session sessions[FORWARDING_WORKERS];
    uint64_t last_ready_us[FORWARDING_WORKERS];
    struct leader_tracker tracker;
    uint64_t retry_us;    /* when the server may run again, after a failed commit */
    struct server server; /* only on the queue node */
    struct ring mailboxes[THREAD_COUNT];
    struct command_table commands;
    uint64_t steps_to_failure;
    bool is_ending;
    bool is_closed;
};

struct envelope {
    enum {
        MESSAGE_FOR_SESSION,
        ROUTE_FOR_SESSION,
        REQUEST_FOR_TRACKER,
        RESPONSE_FOR_TRACKER,
        EPOCH_FOR_TRACKER,
        REQUEST_FOR_SERVER,
        OPENING_FOR_SERVER,
        PEER_FOR_SERVER,
    } kind;
    struct blob *blob;
    uint64_t number;
    int state;
};

static void post(struct forwarding *self, size_t thread, struct envelope envelope)
{
    if ((self->is_closed && thread != THREAD_TRACKER) ||
        (thread == THREAD_SERVER && !self->tracker.own.claims))
        return;
    if (envelope.blob)
        blob_ref(envelope.blob);
    *(struct envelope *)ring_push(&self->mailboxes[thread]) = envelope;
    process_wake(self->process);
}

static void deliver(struct forwarding *self, size_t thread, struct envelope envelope)
{
    uint64_t now_us = process_now_us(self->process);
    switch (envelope.kind) {
    case MESSAGE_FOR_SESSION:
        session_on_message(&self->sessions[thread], envelope.blob->bytes);
        break;
    case ROUTE_FOR_SESSION:
        if (self->sessions[thread].route.state == ROUTE_READY)
            self->last_ready_us[thread] = now_us;
        session_set_route(&self->sessions[thread], (const void *)envelope.blob->bytes.data, now_us);
        break;
    case REQUEST_FOR_TRACKER:
        tracker_from_session(&self->tracker, envelope.number, envelope.blob);
        break;
    case RESPONSE_FOR_TRACKER:
        tracker_from_server(&self->tracker, envelope.number, envelope.blob);
        break;
    case EPOCH_FOR_TRACKER:
        tracker_on_epoch(&self->tracker, envelope.number, envelope.state);
        if (envelope.state)
            self->retry_us = now_us + RETRY_US;
        break;
    case REQUEST_FOR_SERVER:
        server_on_message(&self->server, envelope.number, envelope.blob,
                          self->process->sim->now_us);
        break;
    case OPENING_FOR_SERVER:
        server_set_open(&self->server, envelope.state);
        break;
    case PEER_FOR_SERVER:
        server_on_peer(&self->server, envelope.number, (enum peer_state)envelope.state);
    }
}

static void empty_mailbox(struct forwarding *self, size_t thread, bool should_deliver)
{
    for (const struct envelope *next; (next = ring_at(&self->mailboxes[thread], 0));) {
        struct envelope envelope = *next;
        ring_pop(&self->mailboxes[thread]);
        if (should_deliver)
            deliver(self, thread, envelope);
        blob_unref(envelope.blob);
    }
}

static void step_towards_failure(struct forwarding *self)
{
    if (self->steps_to_failure == 0 || --self->steps_to_failure > 0)
        return;
    sim_trace(self->process, "has a fault of the disk");
    records_fail(server_begin(&self->server)->records, -EIO);
}

static const struct store_command *find_command(const void *context, const struct slice *arguments,
                                                size_t count)
{
    struct forwarding *self = ((const struct process *)context)->forwarding;
    step_towards_failure(self);
    return dispatch_find_for_store(&self->commands, arguments, count);
}

static void run_server(struct forwarding *self)
{
    struct sim *sim = self->process->sim;
    if (self->server.is_in_transaction)
        step_towards_failure(self);
    if (server_run_turn(&self->server, sim->now_us))
        process_wake(self->process);
    if (server_needs_checkpoint(&self->server) && sim_chance(sim, 2))
        server_checkpoint(&self->server);
}

static void run_thread(struct forwarding *self, size_t thread)
{
    empty_mailbox(self, thread, true);
    if (thread < FORWARDING_WORKERS)
        session_advance(&self->sessions[thread], process_now_us(self->process));
    else if (thread == THREAD_SERVER && self->tracker.own.claims)
        run_server(self);
}

static void send_unicast(void *self, uint64_t peer, struct blob *message)
{
    cluster_send_unicast(((struct forwarding *)self)->process->cluster, peer, message);
}

static void to_session(void *self, uint32_t worker, struct blob *message)
{
    post(self, worker, (struct envelope){MESSAGE_FOR_SESSION, message, 0, 0});
}

static void on_route(void *self, const struct route *route)
{
    struct blob *copy = blob_copy((struct slice){(const char *)route, sizeof(*route)});
    for (size_t worker = 0; worker < FORWARDING_WORKERS; worker++)
        post(self, worker, (struct envelope){ROUTE_FOR_SESSION, copy, 0, 0});
    blob_unref(copy);
}

static void to_server(void *self, uint64_t peer, struct blob *request)
{
    post(self, THREAD_SERVER, (struct envelope){REQUEST_FOR_SERVER, request, peer, 0});
}

static void set_open(void *self, bool is_open)
{
    post(self, THREAD_SERVER, (struct envelope){OPENING_FOR_SERVER, NULL, 0, is_open});
}

static void from_session(void *self, uint64_t route_id, struct blob *request)
{
    post(self, THREAD_TRACKER, (struct envelope){REQUEST_FOR_TRACKER, request, route_id, 0});
}

static void from_server(void *self, uint64_t peer, struct blob *message)
{
    post(self, THREAD_TRACKER, (struct envelope){RESPONSE_FOR_TRACKER, message, peer, 0});
}

static void on_epoch(void *self, uint64_t epoch, bool has_failed)
{
    if (epoch != 0)
        jobs_on_serving(((struct forwarding *)self)->process);
    post(self, THREAD_TRACKER, (struct envelope){EPOCH_FOR_TRACKER, NULL, epoch, has_failed});
}

static void on_unicast(void *process, uint64_t peer, struct blob *message)
{
    tracker_on_unicast(&((struct process *)process)->forwarding->tracker, peer, message);
}

static void on_peer(void *process, uint64_t peer, enum peer_state state)
{
    struct forwarding *self = ((struct process *)process)->forwarding;
    if (!self)
        return;
    sim_trace(process, "finds peer %d in state %d", (int)peer, state);
    post(self, THREAD_SERVER, (struct envelope){PEER_FOR_SERVER, NULL, peer, (int)state});
    tracker_on_peer(&self->tracker, peer, state);
}

static void start_server(struct forwarding *self)
{
    static const struct hash_key key;
    struct server_options options = {
        .key = &key,
        .log = (struct log *)self->process,
        .find_command = find_command,
        .commands = self->process,
        .context = self,
        .send = from_server,
        .on_epoch = on_epoch,
    };
    command_table_init(&self->commands);
    server_init(&self->server, &options);
    server_set_keyspace(&self->server, jobs_open_store(self->process->sim));
    tracker_set_store(&self->tracker, self->server.keyspace->summary.identity);
}

struct cluster_peer_callbacks forwarding_start(struct process *process)
{
    static const struct tracker_handlers for_tracker = {send_unicast, to_session, on_route,
                                                        to_server, set_open};
    if (!process->sim->jobs)
        return (struct cluster_peer_callbacks){0};

    struct forwarding *self = process->forwarding = NEW(struct forwarding);
    self->process = process;
    for (size_t thread = 0; thread < THREAD_COUNT; thread++)
        self->mailboxes[thread] = RING_OF(struct envelope);
    for (uint32_t worker = 0; worker < FORWARDING_WORKERS; worker++) {
        struct session_options options = {worker, 1 + sim_random(process->sim, INT64_MAX), self,
                                          from_session};
        self->last_ready_us[worker] = process_now_us(process);
        session_init(&self->sessions[worker], &options, process_now_us(process));
    }
    tracker_init(&self->tracker, "a", process->node == NODE_A, (struct log *)process, &for_tracker,
                 self);
    if (self->tracker.own.claims)
        start_server(self);
    return (struct cluster_peer_callbacks){process, on_unicast, on_peer};
}

static bool has_work(const struct forwarding *self, size_t thread)
{
    return self->mailboxes[thread].count > 0 ||
           (thread < FORWARDING_WORKERS && session_has_work(&self->sessions[thread]));
}

void forwarding_take_turn(struct process *process)
{
    struct forwarding *self = process->forwarding;
    if (!self || self->is_closed)
        return;
    if (process->has_joined && !self->tracker.is_serving)
        tracker_set_serving(&self->tracker, true);
    if (self->tracker.has_failed && process_now_us(process) >= self->retry_us)
        tracker_retry(&self->tracker);
    for (size_t thread = 0; thread < THREAD_COUNT; thread++) {
        if (sim_chance(process->sim, 60))
            run_thread(self, thread);
        if (has_work(self, thread))
            process_wake(process);
    }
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
    tracker_set_serving(&self->tracker, false);
    self->is_closed = true;
    run_thread(self, THREAD_SERVER);
    run_thread(self, THREAD_TRACKER);
}

void forwarding_stop(struct process *process)
{
    struct forwarding *self = process->forwarding;
    if (!self)
        return;
    abort_sessions(self);
    for (size_t thread = 0; thread < THREAD_COUNT; thread++) {
        empty_mailbox(self, thread, false);
        ring_fini(&self->mailboxes[thread]);
    }
    if (self->tracker.own.claims) {
        server_fini(&self->server);
        command_table_fini(&self->commands);
    }
    tracker_fini(&self->tracker);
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

bool forwarding_is_idle(const struct process *process)
{
    const struct forwarding *self = process->forwarding;
    const struct server *server = &self->server;
    size_t held = server->requests.count + server->blocked.count + server->blocked.lines.count +
                  server->outgoing.count + server->absent_peers.count;
    for (size_t thread = 0; thread < THREAD_COUNT; thread++)
        held += self->mailboxes[thread].count;
    for (size_t worker = 0; worker < FORWARDING_WORKERS; worker++)
        held += !session_is_idle(&self->sessions[worker]) + self->sessions[worker].by_number.count;

    size_t running = 0, known = 0, sessions = 0;
    for (enum node node = 0; node < MAX_NODES; node++)
        running += sim_is_running(process->sim, node);
    LIST_FOR_EACH (link, &self->tracker.statuses)
        known++;
    if (self->tracker.own.claims)
        LIST_FOR_EACH (link, &server->sessions)
            sessions++;
    return held == 0 && known == running && sessions <= running * FORWARDING_WORKERS;
}
