#include "tests/sim/jobs.h"

#include "common/memory.h"
#include "tests/sim/checker.h"
#include "tests/sim/forwarding.h"
#include "tests/sim/process.h"

#define CLIENTS_PER_NODE 4
#define QUEUE SLICE("queue")
#define LEDGER SLICE("ledger")

/* One connection after another. The next comes when all the orders of the last are done. */
struct queue_client {
    struct process *process;
    struct desk *desk;
    size_t connection;
    bool is_gone;
    size_t pending;
    uint64_t answered_ticket;
    struct order *blocked_on;
};

struct job {
    const struct process *origin;
    size_t connection;
    enum outcome_kind outcome; /* of its push */
    bool is_in_ledger;
    bool is_found; /* by a worker, or in the queue at the end */
};

struct jobs {
    const char *directory;
    struct queue_client clients[MAX_NODES][CLIENTS_PER_NODE];
    size_t connections;
    struct ring all; /* by number */
    size_t taken;
    size_t excused; /* how many may be missing, because their pop had no known outcome */
};

struct placed {
    struct order order;
    struct queue_client *client;
    struct buffer operations;
    bool is_push;
    size_t job;
};

void jobs_begin(struct sim *sim, const char *directory)
{
    sim->jobs = NEW(struct jobs);
    sim->jobs->directory = directory;
    sim->jobs->all = RING_OF(struct job);
}

const char *jobs_directory(const struct sim *sim)
{
    return sim->jobs->directory;
}

void jobs_excuse(struct sim *sim, size_t count)
{
    sim->jobs->excused += count;
}

static void add_operation(struct placed *placed, enum operation_code code, struct slice name)
{
    struct buffer items = {0};
    encode_bytes(&items, name);
    size_t names_size = items.size;
    encode_bytes(&items, (struct slice){(const char *)&placed->job, sizeof(placed->job)});
    struct operation operation = {.code = (uint8_t)code, .from = LIST_LEFT, .to = LIST_RIGHT};
    operation.values = buffer_slice(&items);
    operation.names = slice_take(&operation.values, names_size);
    message_put_operation(&placed->operations, &operation);
    buffer_fini(&items);
}

static void place(struct queue_client *client, struct placed *placed, enum order_kind kind)
{
    placed->client = client;
    placed->order = (struct order){.kind = kind,
                                   .operations = buffer_slice(&placed->operations),
                                   .is_behind = client->pending++ > 0};
    if (kind == ORDER_BLOCKING)
        client->blocked_on = &placed->order;
    desk_place(client->desk, &placed->order, process_wake(client->process));
}

static void push(struct queue_client *client)
{
    struct ring *all = &client->process->sim->jobs->all;
    struct placed *placed = NEW(struct placed);
    *placed = (struct placed){.is_push = true, .job = all->count};
    *(struct job *)ring_push(all) =
        (struct job){.origin = client->process, .connection = client->connection};
    sim_trace(client->process, "pushes job %zu", placed->job);
    add_operation(placed, OPERATION_PUSH, QUEUE);
    add_operation(placed, OPERATION_PUSH, LEDGER);
    place(client, placed, ORDER_PLAIN);
}

static void pop(struct queue_client *client, enum order_kind kind)
{
    struct placed *placed = NEW(struct placed);
    add_operation(placed, OPERATION_POP, QUEUE);
    place(client, placed, kind);
}

static void disconnect(struct queue_client *client)
{
    client->is_gone = true;
    if (client->blocked_on)
        desk_abandon(client->desk, client->blocked_on);
    process_wake(client->process);
}

static struct queue_client *connect_client(struct sim *sim, enum node node, size_t index)
{
    struct queue_client *client = &sim->jobs->clients[node][index];
    struct process *process = sim->hosts[node].process;
    if (client->pending == 0 && (client->is_gone || client->process != process))
        *client = (struct queue_client){.process = process,
                                        .desk = forwarding_desk(process, index % FORWARDING_DESKS),
                                        .connection = sim->jobs->connections++};
    return client;
}

void jobs_act(struct sim *sim, enum node node)
{
    for (uint64_t burst = sim->jobs ? sim_between(sim, 1, 4) : 0; burst > 0; burst--) {
        struct queue_client *client = connect_client(sim, node, sim_random(sim, CLIENTS_PER_NODE));
        if (client->is_gone)
            continue;
        if (sim_chance(sim, 10))
            disconnect(client);
        else if (client->blocked_on && sim_chance(sim, 30))
            desk_expire(client->desk, client->blocked_on);
        else if (!client->blocked_on && sim_chance(sim, 45))
            push(client);
        else if (!client->blocked_on)
            pop(client, sim_chance(sim, 60) ? ORDER_BLOCKING : ORDER_PLAIN);
        process_wake(client->process);
    }
}

static struct job *job_in(struct jobs *jobs, struct slice value)
{
    size_t number;
    CHECK(value.size == sizeof(number));
    memcpy(&number, value.data, sizeof(number));
    CHECK(number < jobs->all.count);
    return ring_at(&jobs->all, number);
}

static void on_found(void *jobs, struct slice value)
{
    struct job *job = job_in(jobs, value);
    if (job->is_found)
        checker_fail(job->origin, "once: a job is in two places");
    job->is_found = true;
}

static void on_popped(struct placed *placed, struct outcome outcome)
{
    struct queue_client *client = placed->client;
    struct jobs *jobs = client->process->sim->jobs;
    struct result result;
    jobs->excused += outcome.kind == OUTCOME_UNKNOWN;
    if (outcome.kind != OUTCOME_APPLIED)
        return;
    if (client->is_gone) {
        desk_put_back(client->desk, placed->order.operations, outcome.bytes);
    } else if (message_next_result(&outcome.bytes, &result) && result.shape == RESULT_BULK) {
        on_found(jobs, message_first_item(result.values));
        jobs->taken++;
    } else if (placed->order.kind == ORDER_BLOCKING && !placed->order.is_expired) {
        checker_fail(client->process, "patience: a waiter is sent away before its time");
    }
}

void jobs_on_overdue(void *context UNUSED, struct order *order)
{
    disconnect(CONTAINER_OF(order, struct placed, order)->client);
}

void jobs_on_done(void *context UNUSED, struct order *order, struct outcome outcome)
{
    struct placed *placed = CONTAINER_OF(order, struct placed, order);
    struct queue_client *client = placed->client;
    sim_trace(client->process, "gets outcome %d for ticket %d of connection %zu", outcome.kind,
              (int)order->ticket, client->connection);
    if (order == client->blocked_on)
        client->blocked_on = NULL;
    if (outcome.kind == OUTCOME_UNKNOWN)
        disconnect(client);
    if (!client->is_gone && order->ticket < client->answered_ticket)
        checker_fail(client->process, "order: a reply has overtaken an earlier one");
    client->answered_ticket = order->ticket;
    client->pending--;

    if (placed->is_push)
        ((struct job *)ring_at(&client->process->sim->jobs->all, placed->job))->outcome =
            outcome.kind;
    else
        on_popped(placed, outcome);
    buffer_fini(&placed->operations);
    free(placed);
}

static void visit_clients(struct sim *sim, void (*visit)(struct queue_client *client))
{
    for (enum node node = 0; node < MAX_NODES; node++)
        for (size_t i = 0; i < CLIENTS_PER_NODE && sim_is_running(sim, node); i++)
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
    push(spare_client(client->process->sim));
}

static void wait_for_job(struct queue_client *client)
{
    if (client != spare_client(client->process->sim))
        pop(client, ORDER_BLOCKING);
}

static void expect_served(struct queue_client *client)
{
    if (client->pending > 0)
        checker_fail(client->process, "service: an order is stuck in a healthy cluster");
}

void jobs_check_recovery(struct sim *sim)
{
    if (!sim->jobs || !sim_is_running(sim, NODE_A))
        return;
    visit_clients(sim, disconnect);
    visit_clients(sim, expect_served);
    visit_clients(sim, wait_for_job);
    visit_clients(sim, feed_a_waiter);
    visit_clients(sim, expect_served);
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

struct audit {
    struct jobs *jobs;
    struct ring newest; /* by connection: its last job so far in the ledger */
};

static void on_ledger_entry(void *context, struct slice value)
{
    struct audit *audit = context;
    struct job *job = job_in(audit->jobs, value);
    size_t *newest = table_at(&audit->newest, job->connection);
    size_t before = *newest;
    memcpy(newest, value.data, sizeof(*newest));
    if (job->is_in_ledger)
        checker_fail(job->origin, "once: the push of job %zu was applied twice", *newest);
    if (*newest < before)
        checker_fail(job->origin, "order: job %zu was pushed after job %zu", *newest, before);
    job->is_in_ledger = true;
}

static void read_store(struct jobs *jobs)
{
    struct audit audit = {jobs, RING_OF(size_t)};
    struct buffer error = {0};
    struct lists *lists;
    CHECK(lists_open(&lists, jobs->directory, JOBS_STORE_SIZE, &error) == 0);
    lists_begin(lists);
    lists_range(lists, (struct list_name){0, LEDGER}, 0, -1, on_ledger_entry, &audit);
    lists_range(lists, (struct list_name){0, QUEUE}, 0, -1, on_found, jobs);
    lists_close(lists);
    ring_fini(&audit.newest);
}

size_t jobs_audit(struct sim *sim)
{
    struct jobs *jobs = sim->jobs;
    for (enum node node = 0; node < MAX_NODES; node++)
        if (sim_is_running(sim, node))
            sim_crash(sim, node);
    read_store(jobs);

    const struct job *job;
    for (size_t number = 0; (job = ring_at(&jobs->all, number)); number++) {
        if (job->outcome != OUTCOME_UNKNOWN &&
            job->is_in_ledger != (job->outcome == OUTCOME_APPLIED))
            checker_fail(job->origin, "truth: the reply to the push of job %zu is false", number);
        if (job->is_found && !job->is_in_ledger)
            checker_fail(job->origin, "truth: the push of job %zu was applied in part", number);
        if (job->is_in_ledger && !job->is_found && jobs->excused-- == 0)
            checker_fail(job->origin, "loss: job %zu or an earlier one has vanished", number);
    }
    size_t taken = jobs->taken;
    ring_fini(&jobs->all);
    free(jobs);
    sim->jobs = NULL;
    return taken;
}
