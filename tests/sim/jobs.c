#include "tests/sim/jobs.h"

#include <unistd.h>

#include "common/memory.h"
#include "server/store/disk/redo.h"
#include "server/store/disk/store_format.h"
#include "server/store/lists/list_search.h"
#include "tests/sim/checker.h"
#include "tests/sim/forwarding.h"
#include "tests/sim/process.h"

#define CLIENTS_PER_NODE 4
#define STORE_SIZE (64 * MIB)
#define RIGHT_STORE "right"
#define WRONG_STORE "wrong"
#define QUEUE SLICE("queue")
#define LEDGER SLICE("ledger")
/* Its one value is so large that a response ends with it, and the rest must be asked for again. */
#define BALLAST SLICE("ballast")
#define BALLAST_SIZE (256 * KIB)

/* One connection after another. The next comes when the last has no pipeline. */
struct queue_client {
    struct process *process;
    size_t worker;
    size_t connection;
    bool is_gone;
    struct pipeline *pipeline;
};

/* What a client has learnt of a command. */
enum outcome {
    OUTCOME_UNKNOWN,
    OUTCOME_APPLIED,
    OUTCOME_REFUSED,
};

struct job {
    const struct process *origin;
    size_t connection;
    bool is_atomic;
    enum outcome pushed;
    enum outcome recorded;
    int64_t told_place; /* in the ledger, from 1 */
    int64_t place;      /* zero if it is not there */
    bool is_found;      /* by a pop, or in the queue at the end */
};

struct jobs {
    const char *store; /* that the queue node gets at its next start */
    bool has_had_wrong_store;
    struct queue_client clients[MAX_NODES][CLIENTS_PER_NODE];
    size_t connections;
    struct ring all; /* by number */
    size_t taken;
    size_t excused; /* how many may be missing, because a node ended with a pop or an undo open */
};

struct step {
    enum step_kind {
        STEP_PUSH,
        STEP_RECORD,
        STEP_POP,
        STEP_WAIT,
        STEP_UNDO,
        STEP_READ,
    } kind;
    size_t job;
    struct blob *command;
};

struct pipeline {
    struct store_request request;
    struct process *process;
    size_t worker;
    struct queue_client *client; /* NULL for an undo, and once the client no longer waits */
    unsigned flags;
    struct ring steps; /* those without an outcome; only the last can be STEP_WAIT */
    size_t sent_count;
    struct buffer commands;
    bool is_expired;
};

static struct keyspace *open_store(const char *directory)
{
    struct buffer error = {0};
    struct keyspace *keyspace;
    CHECK(keyspace_open(&keyspace, &(struct records_options){directory, STORE_SIZE, false},
                        &error) == 0);
    return keyspace;
}

struct keyspace *jobs_open_store(struct sim *sim)
{
    static const char ballast[BALLAST_SIZE];
    struct keyspace *keyspace = open_store(sim->jobs->store);
    if (keyspace->summary.identity.id != 0)
        return keyspace;
    keyspace_begin(keyspace);
    keyspace_set_identity(
        keyspace, (struct store_identity){1 + sim_random(sim, INT64_MAX), sim->now_us, false});
    list_push(keyspace_find(keyspace, (struct key_name){0, BALLAST}), LIST_LEFT,
              (struct slice){ballast, sizeof(ballast)});
    CHECK(keyspace_commit(keyspace) == 0);
    return keyspace;
}

void jobs_remove_stores(void)
{
    const char *const paths[] = {RIGHT_STORE "/" STORE_DATA_FILE, RIGHT_STORE "/" STORE_LOCK_FILE,
                                 RIGHT_STORE "/" REDO_FILE,       RIGHT_STORE,
                                 WRONG_STORE "/" STORE_DATA_FILE, WRONG_STORE "/" STORE_LOCK_FILE,
                                 WRONG_STORE "/" REDO_FILE,       WRONG_STORE};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        remove(paths[i]);
}

void jobs_begin(struct sim *sim)
{
    sim->jobs = NEW(struct jobs);
    sim->jobs->store = RIGHT_STORE;
    sim->jobs->all = RING_OF(struct job);
}

void jobs_on_serving(const struct process *process)
{
    if (strcmp(process->sim->jobs->store, RIGHT_STORE) != 0)
        checker_fail(process, "identity: it serves another store than the others remember");
}

static struct pipeline *pipeline_of(struct store_request *request)
{
    return CONTAINER_OF(request, struct pipeline, request);
}

static struct session *session_of(const struct pipeline *pipeline)
{
    return forwarding_session(pipeline->process, pipeline->worker);
}

static struct step *step_at(const struct pipeline *pipeline, size_t index)
{
    return ring_at(&pipeline->steps, index);
}

static bool ends_in_wait(const struct pipeline *pipeline)
{
    return pipeline && step_at(pipeline, pipeline->steps.count - 1)->kind == STEP_WAIT;
}

static bool is_unwanted(const struct pipeline *pipeline)
{
    return !pipeline->client || pipeline->client->is_gone;
}

static void detach(struct pipeline *pipeline)
{
    if (pipeline->client)
        pipeline->client->pipeline = NULL;
    pipeline->client = NULL;
}

static void disconnect(struct queue_client *client)
{
    client->is_gone = true;
    if (ends_in_wait(client->pipeline))
        session_cancel(session_of(client->pipeline), &client->pipeline->request);
    process_wake(client->process);
}

/* Takes the first step off. */
static void conclude(struct pipeline *pipeline, enum outcome outcome)
{
    struct jobs *jobs = pipeline->process->sim->jobs;
    const struct step *step = step_at(pipeline, 0);
    struct job *job = ring_at(&jobs->all, step->job);
    sim_trace(pipeline->process, "has outcome %d for step %d of job %zu", outcome, step->kind,
              step->job);
    if (step->kind == STEP_PUSH)
        job->pushed = outcome;
    else if (step->kind == STEP_RECORD)
        job->recorded = outcome;
    else if (step->kind == STEP_UNDO)
        jobs->excused += outcome != OUTCOME_APPLIED;
    else if (step->kind != STEP_READ)
        jobs->excused += outcome == OUTCOME_UNKNOWN;
    blob_unref(step->command);
    ring_pop(&pipeline->steps);
    pipeline->sent_count -= pipeline->sent_count > 0;
}

/* The steps that are left were not applied. */
static void end(struct pipeline *pipeline)
{
    while (pipeline->steps.count > 0)
        conclude(pipeline, OUTCOME_REFUSED);
    detach(pipeline);
    ring_fini(&pipeline->steps);
    buffer_fini(&pipeline->commands);
    free(pipeline);
}

static bool fill(struct store_request *request, struct wire_request *wire)
{
    struct pipeline *pipeline = pipeline_of(request);
    if (request->was_delayed && is_unwanted(pipeline) && !(pipeline->flags & REQUEST_UNDO)) {
        end(pipeline);
        return false;
    }
    pipeline->commands.size = 0;
    pipeline->sent_count = pipeline->steps.count;
    for (size_t i = 0; i < pipeline->steps.count; i++)
        buffer_append(&pipeline->commands, step_at(pipeline, i)->command->bytes);
    wire->commands = buffer_slice(&pipeline->commands);
    wire->flags = pipeline->flags;
    if (ends_in_wait(pipeline) && !pipeline->is_expired && !is_unwanted(pipeline))
        wire->flags |= REQUEST_MAY_BLOCK;
    return true;
}

static void add_step(struct pipeline *pipeline, enum step_kind kind, size_t job, struct slice reply)
{
    struct slice number = {(const char *)&job, sizeof(job)};
    const struct {
        size_t count;
        struct slice arguments[4];
    } commands[] = {
        [STEP_PUSH] = {3, {SLICE("rpush"), QUEUE, number}},
        [STEP_RECORD] = {3, {SLICE("rpush"), LEDGER, number}},
        [STEP_POP] = {2, {SLICE("lpop"), QUEUE}},
        [STEP_WAIT] = {3, {SLICE("blpop"), QUEUE, SLICE("0")}},
        [STEP_UNDO] = {4, {SLICE("blpop"), QUEUE, SLICE("0"), reply}},
        [STEP_READ] = {3, {SLICE("lindex"), BALLAST, SLICE("0")}},
    };
    struct buffer command = {0};
    message_put_command(&command, 0, 0, commands[kind].arguments, commands[kind].count);
    *(struct step *)ring_push(&pipeline->steps) =
        (struct step){kind, job, blob_from_buffer(&command)};
}

static struct pipeline *submit_pipeline(struct process *process, size_t worker, unsigned flags);

static struct job *job_in(struct jobs *jobs, struct slice value)
{
    size_t number;
    CHECK(value.size == sizeof(number));
    memcpy(&number, value.data, sizeof(number));
    CHECK(number < jobs->all.count);
    return ring_at(&jobs->all, number);
}

static bool on_found(void *jobs, struct slice value)
{
    struct job *job = job_in(jobs, value);
    if (job->is_found)
        checker_fail(job->origin, "once: a job is in two places");
    job->is_found = true;
    return true;
}

static void on_popped(struct pipeline *pipeline, struct slice reply)
{
    struct jobs *jobs = pipeline->process->sim->jobs;
    bool has_waited = step_at(pipeline, 0)->kind == STEP_WAIT;
    if (reply.data[1] == '-') {
        if (has_waited && !pipeline->is_expired && !is_unwanted(pipeline))
            checker_fail(pipeline->process, "patience: a waiter is sent away before its time");
    } else if (has_waited && is_unwanted(pipeline)) {
        add_step(submit_pipeline(pipeline->process, pipeline->worker, REQUEST_UNDO), STEP_UNDO, 0,
                 reply);
    } else {
        slice_take(&reply, reply.size - sizeof(size_t) - strlen("\r\n"));
        on_found(jobs, slice_take(&reply, sizeof(size_t)));
        jobs->taken++;
    }
}

static void on_reply(struct pipeline *pipeline, struct slice reply)
{
    static const char *const first_bytes[] = {[STEP_PUSH] = ":",
                                              [STEP_RECORD] = ":",
                                              [STEP_POP] = "$",
                                              [STEP_WAIT] = "*",
                                              [STEP_READ] = "$"};
    const struct step *step = step_at(pipeline, 0);
    if (pipeline->sent_count == 0 ||
        (step->kind != STEP_UNDO && (reply.size < 4 || reply.data[0] != *first_bytes[step->kind])))
        checker_fail(pipeline->process, "truth: a reply is not that of its command");
    struct job *job = ring_at(&pipeline->process->sim->jobs->all, step->job);
    if (step->kind == STEP_RECORD)
        slice_to_integer((struct slice){reply.data + 1, reply.size - 3}, &job->told_place);
    else if (step->kind == STEP_POP || step->kind == STEP_WAIT)
        on_popped(pipeline, reply);
    conclude(pipeline, OUTCOME_APPLIED);
}

static void on_response(struct store_request *request, const struct wire_response *response)
{
    struct pipeline *pipeline = pipeline_of(request);
    struct slice replies = response->replies;
    for (struct slice reply; message_next_item(&replies, &reply);)
        on_reply(pipeline, reply);
    if (response->flags & RESPONSE_BLOCKED)
        return;
    if (pipeline->steps.count == 0) {
        end(pipeline);
        return;
    }
    if (pipeline->flags & REQUEST_ATOMIC)
        checker_fail(pipeline->process, "truth: a transaction was run in part");
    pipeline->sent_count = 0;
    session_submit(session_of(pipeline), request);
}

static void check_outage(const struct pipeline *pipeline, const struct outage *outage)
{
    const struct process *process = pipeline->process;
    if (outage->is_overdue && forwarding_outage_us(process, pipeline->worker) < SESSION_PATIENCE_US)
        checker_fail(process, "patience: an outage is overdue before its time");
    if (outage->is_final && !process->sim->jobs->has_had_wrong_store)
        checker_fail(process, "patience: a pause has become %s", outage->error);
}

static void on_outage(struct store_request *request, const struct outage *outage)
{
    struct pipeline *pipeline = pipeline_of(request);
    check_outage(pipeline, outage);
    if (!pipeline->client)
        return;
    bool is_waiting = step_at(pipeline, 0)->kind == STEP_WAIT;
    if (!outage->is_final && !is_unwanted(pipeline) &&
        !(is_waiting ? pipeline->is_expired : outage->is_overdue))
        return;
    if (request->number == 0) {
        session_withdraw(request);
        end(pipeline);
    } else {
        /* It stays, to return any job, and so that the checker learns the outcome. */
        disconnect(pipeline->client);
        detach(pipeline);
    }
}

static void on_lost(struct store_request *request)
{
    struct pipeline *pipeline = pipeline_of(request);
    if (!forwarding_is_ending(pipeline->process))
        checker_fail(pipeline->process, "truth: a request is lost while its node runs");
    while (pipeline->sent_count > 0)
        conclude(pipeline, OUTCOME_UNKNOWN);
    end(pipeline);
}

/* The caller gives it a step. */
static struct pipeline *submit_pipeline(struct process *process, size_t worker, unsigned flags)
{
    static const struct request_handlers handlers = {fill, on_response, on_outage, on_lost};
    struct pipeline *pipeline = NEW(struct pipeline);
    *pipeline = (struct pipeline){.request.handlers = &handlers,
                                  .process = process,
                                  .worker = worker,
                                  .flags = flags,
                                  .steps = RING_OF(struct step)};
    session_submit(session_of(pipeline), &pipeline->request);
    process_wake(process);
    return pipeline;
}

/* The flags count only if the client has no pipeline yet. */
static void send_command(struct queue_client *client, unsigned flags, enum step_kind kind,
                         size_t job)
{
    if (!client->pipeline)
        client->pipeline = submit_pipeline(client->process, client->worker, flags);
    client->pipeline->client = client;
    add_step(client->pipeline, kind, job, SLICE(""));
}

static void push(struct queue_client *client, bool is_atomic)
{
    struct ring *all = &client->process->sim->jobs->all;
    size_t number = all->count;
    *(struct job *)ring_push(all) = (struct job){
        .origin = client->process, .connection = client->connection, .is_atomic = is_atomic};
    sim_trace(client->process, "pushes job %zu", number);
    send_command(client, is_atomic ? REQUEST_ATOMIC : 0, STEP_PUSH, number);
    send_command(client, 0, STEP_RECORD, number);
}

static struct queue_client *connect_client(struct sim *sim, enum node node, size_t index)
{
    struct queue_client *client = &sim->jobs->clients[node][index];
    struct process *process = sim->hosts[node].process;
    if (!client->pipeline && (client->is_gone || client->process != process))
        *client = (struct queue_client){.process = process,
                                        .worker = index % FORWARDING_WORKERS,
                                        .connection = sim->jobs->connections++};
    return client;
}

static void act(struct sim *sim, struct queue_client *client)
{
    struct pipeline *pipeline = client->pipeline;
    if (sim_chance(sim, 10)) {
        disconnect(client);
    } else if (ends_in_wait(pipeline)) {
        if (sim_chance(sim, 30)) {
            pipeline->is_expired = true;
            session_cancel(session_of(pipeline), &pipeline->request);
        }
    } else if (!pipeline || !(pipeline->flags & REQUEST_ATOMIC)) {
        if (sim_random(sim, 300) == 0)
            send_command(client, 0, STEP_READ, 0);
        if (sim_chance(sim, 45))
            push(client, !client->pipeline && sim_chance(sim, 30));
        else
            send_command(client, 0, sim_chance(sim, 60) ? STEP_WAIT : STEP_POP, 0);
    }
    process_wake(client->process);
}

void jobs_act(struct sim *sim, enum node node)
{
    if (!sim->jobs)
        return;
    if (sim_is_running(sim, NODE_A) && sim_chance(sim, 2))
        forwarding_fail_commit(sim->hosts[NODE_A].process, sim_between(sim, 1, 6));
    for (uint64_t burst = sim_between(sim, 1, 4); burst > 0; burst--) {
        struct queue_client *client = connect_client(sim, node, sim_random(sim, CLIENTS_PER_NODE));
        if (!client->is_gone)
            act(sim, client);
    }
}

static void visit_clients(struct sim *sim, void (*visit)(struct queue_client *client))
{
    for (enum node node = 0; node < MAX_NODES; node++)
        for (size_t i = 0; i < CLIENTS_PER_NODE && sim_is_serving(sim, node); i++)
            visit(connect_client(sim, node, i));
    sim_advance_ms(sim, MEMBER_TIMEOUT_MS / 2);
}

/* It stays free to push while all the others wait. */
static struct queue_client *spare_client(struct sim *sim)
{
    return connect_client(sim, NODE_A, 0);
}

static void feed_a_waiter(struct queue_client *client)
{
    if (ends_in_wait(client->pipeline))
        push(spare_client(client->process->sim), false);
}

static void wait_for_job(struct queue_client *client)
{
    if (client != spare_client(client->process->sim))
        send_command(client, 0, STEP_WAIT, 0);
}

static void expect_served(struct queue_client *client)
{
    if (client->pipeline)
        checker_fail(client->process, "service: a request is stuck in a healthy cluster");
}

static void check_service(struct sim *sim)
{
    forwarding_fail_commit(sim->hosts[NODE_A].process, 0);
    if (forwarding_has_failed(sim->hosts[NODE_A].process))
        sim_advance_us(sim, 2 * SESSION_PATIENCE_US);
    visit_clients(sim, disconnect);
    visit_clients(sim, expect_served);
    visit_clients(sim, wait_for_job);
    visit_clients(sim, feed_a_waiter);
    visit_clients(sim, expect_served);
}

void jobs_check_recovery(struct sim *sim)
{
    if (!sim->jobs || !sim_is_running(sim, NODE_A))
        return;
    check_service(sim);
    /* A node that has died is given up a minute after its last frame, which TCP's back-off can
     * bring long after its death. */
    uint64_t waited_from_us;
    do {
        waited_from_us = sim->now_us;
        sim_advance_ms(sim, MINUTE_MS + 5 * MEMBER_TIMEOUT_MS);
    } while (sim->last_words_us > waited_from_us);
    for (enum node node = 0; node < MAX_NODES; node++)
        if (sim_is_running(sim, node) && !forwarding_is_idle(sim->hosts[node].process))
            checker_fail(sim->hosts[node].process, "bounds: its queues hold something when idle");
}

/* Returns whether the queue node and another run. The cluster's promises with a limit end here. */
static bool begin_epilogue(struct sim *sim)
{
    *sim_expect(sim) = (struct sim_expectations){0};
    return sim_is_running(sim, NODE_A) && sim_is_running(sim, NODE_B);
}

static void expect_not_kept_waiting(struct queue_client *client)
{
    if (client->pipeline)
        checker_fail(client->process, "absence: its job has gone to a node that is out of reach");
}

void jobs_check_absence(struct sim *sim)
{
    if (!begin_epilogue(sim))
        return;
    visit_clients(sim, wait_for_job);
    sim_freeze(sim, NODE_B);
    sim_advance_ms(sim, 3 * MEMBER_TIMEOUT_MS);
    visit_clients(sim, feed_a_waiter);
    visit_clients(sim, expect_not_kept_waiting);
    sim_thaw(sim, NODE_B);
    sim_settle(sim);
    check_service(sim);
}

static void act_everywhere(struct sim *sim, uint64_t longest_pause_us)
{
    for (int wave = 0; wave < 8; wave++) {
        for (enum node node = 0; node < MAX_NODES; node++)
            if (sim_is_serving(sim, node))
                jobs_act(sim, node);
        sim_advance_us(sim, sim_random(sim, longest_pause_us));
    }
}

static void restart(struct sim *sim, enum node node, const char *store)
{
    for (enum node other = 0; other < MAX_NODES; other++)
        sim_settings(sim, node)->seeds |= (unsigned)sim_is_running(sim, other) << other;
    act_everywhere(sim, MILLISECOND_US / 2);
    sim_crash(sim, node);
    sim->jobs->store = store;
    sim_start(sim, node);
    act_everywhere(sim, 100 * MILLISECOND_US);
    sim_settle(sim);
}

void jobs_check_wrong_store(struct sim *sim)
{
    if (!begin_epilogue(sim))
        return;
    sim->jobs->has_had_wrong_store = true;
    restart(sim, NODE_A, WRONG_STORE);
    /* The memory must outlast a rolling restart. The second time the store is not new. */
    if (sim_chance(sim, 50)) {
        restart(sim, NODE_B, WRONG_STORE);
        restart(sim, NODE_A, WRONG_STORE);
    }
    restart(sim, NODE_A, RIGHT_STORE);
    check_service(sim);
}

struct audit {
    struct jobs *jobs;
    struct ring newest; /* by connection: its last job so far in the ledger */
    int64_t place;
};

static bool on_ledger_entry(void *context, struct slice value)
{
    struct audit *audit = context;
    struct job *job = job_in(audit->jobs, value);
    size_t *newest = table_at(&audit->newest, job->connection);
    size_t before = *newest;
    memcpy(newest, value.data, sizeof(*newest));
    if (job->place != 0)
        checker_fail(job->origin, "once: job %zu was recorded twice", *newest);
    if (*newest < before)
        checker_fail(job->origin, "order: job %zu was recorded after job %zu", *newest, before);
    job->place = ++audit->place;
    return true;
}

static void visit_list(struct keyspace *keyspace, struct slice name, list_visitor *visit,
                       void *context)
{
    struct key *key = keyspace_find(keyspace, (struct key_name){0, name});
    if (key_exists(key))
        list_visit(key, 0, key->record.length, LIST_LEFT, visit, context);
}

static void read_store(struct jobs *jobs)
{
    struct audit audit = {jobs, RING_OF(size_t), 0};
    struct keyspace *keyspace = open_store(RIGHT_STORE);
    keyspace_begin(keyspace);
    visit_list(keyspace, LEDGER, on_ledger_entry, &audit);
    visit_list(keyspace, QUEUE, on_found, jobs);
    keyspace_close(keyspace);
    ring_fini(&audit.newest);
}

static void audit_job(struct jobs *jobs, size_t number)
{
    const struct job *job = ring_at(&jobs->all, number);
    if ((job->recorded != OUTCOME_UNKNOWN && job->place != job->told_place) ||
        (job->pushed == OUTCOME_REFUSED && job->is_found))
        checker_fail(job->origin, "truth: a reply about job %zu is false", number);
    if (job->is_atomic && job->is_found && job->place == 0)
        checker_fail(job->origin, "truth: the push of job %zu was applied in part", number);
    bool was_pushed = job->pushed == OUTCOME_APPLIED || job->place != 0;
    if (was_pushed && !job->is_found && jobs->excused-- == 0)
        checker_fail(job->origin, "loss: job %zu or an earlier one has vanished", number);
}

size_t jobs_audit(struct sim *sim)
{
    struct jobs *jobs = sim->jobs;
    for (enum node node = 0; node < MAX_NODES; node++)
        if (sim_is_running(sim, node))
            sim_crash(sim, node);
    read_store(jobs);
    jobs_remove_stores();
    for (size_t number = 0; number < jobs->all.count; number++)
        audit_job(jobs, number);
    size_t taken = jobs->taken;
    ring_fini(&jobs->all);
    free(jobs);
    sim->jobs = NULL;
    return taken;
}
