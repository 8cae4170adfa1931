#include "tests/sim/store/clients.h"

#include <inttypes.h>

#include "common/memory.h"
#include "server/commands/dispatch.h"
#include "server/commands/table.h"
#include "tests/sim/store/requests.h"

#define QUEUE_COUNT 2
#define CLIENTS_PER_HOST 2
#define MAX_WAIT_US (400 * MILLISECOND_US)

struct sim_client {
    struct clients *clients;
    struct host *host;
    struct timer timer; /* for its next command, or for the end of its wait */
    struct task task;   /* brings that to the worker's thread */
    struct sim_request request;
    struct store_request in_session;
    bool is_busy;
    uint64_t served_us; /* when its last command that has a reply began */
};

struct clients {
    struct world *world;
    struct command_table commands;
    struct history histories[QUEUE_COUNT];
    enum workload workload;
    uint64_t workload_us; /* since when */
    struct sim_client each[HOST_COUNT * CLIENTS_PER_HOST];
};

// NOLINTBEGIN(bugprone-macro-parentheses): `client` is declared, not evaluated
#define FOR_EACH_CLIENT(client, clients, hosts)                              \
    for (struct sim_client *client = (struct sim_client *)(clients)->each;   \
         (client) < (clients)->each + COUNT_OF((clients)->each); (client)++) \
        if ((hosts) & (client)->host->bit)
// NOLINTEND(bugprone-macro-parentheses)

static struct sim_client *sender_of(struct store_request *request)
{
    return CONTAINER_OF(request, struct sim_client, in_session);
}

static struct operation *operation_of(const struct sim_client *client)
{
    return history_at(client->request.history, client->request.place);
}

/* Commands come in bursts, so that some of them share a turn or follow each other closely. */
static void rest(struct sim_client *client)
{
    struct world *world = client->host->world;
    uint64_t think_us = world_chance(world, 40) ? MILLISECOND_US : world->climate.think_us;
    client->is_busy = false;
    list_remove(&client->task.link);
    timer_set(world, &client->timer, world->now_us + world_random(world, think_us));
}

static bool fill(struct store_request *request, struct wire_request *wire)
{
    wire->flags = sender_of(request)->request.flags;
    wire->commands = buffer_slice(&sender_of(request)->request.commands);
    return true;
}

/* The empty request with which a worker acknowledges a job that it has delivered. */
struct receipt {
    struct store_request in_session;
    struct history *history;
    size_t place;
};

static bool fill_receipt(struct store_request *request UNUSED, struct wire_request *wire)
{
    wire->flags = REQUEST_ATOMIC;
    return true;
}

static void free_receipt(struct store_request *request)
{
    free(CONTAINER_OF(request, struct receipt, in_session));
}

static void on_receipt(struct store_request *request, const struct wire_response *response UNUSED)
{
    struct receipt *receipt = CONTAINER_OF(request, struct receipt, in_session);
    history_at(receipt->history, receipt->place)->may_return = false;
    free(receipt);
}

static void send_receipt(const struct sim_client *client)
{
    static const struct request_handlers handlers = {fill_receipt, on_receipt, NULL, free_receipt};
    struct receipt *receipt = NEW(struct receipt);
    *receipt =
        (struct receipt){{.handlers = &handlers}, client->request.history, client->request.place};
    operation_of(client)->may_return = true;
    session_submit_first(&client->host->process->session, &receipt->in_session);
}

static void on_response(struct store_request *request, const struct wire_response *response)
{
    struct sim_client *client = sender_of(request);
    request_end(&client->request, response->replies);
    const struct operation *operation = operation_of(client);
    host_trace(client->host,
               "ends operation %zu of queue %u: job %" PRIu64 ", %" PRIu64 " pushed, %" PRIu64
               " left",
               client->request.place + 1, client->request.queue, operation->job, operation->pushed,
               operation->length);
    client->served_us = operation->began_us;
    if (response->pop.size > 0)
        send_receipt(client);
    rest(client);
}

static void on_outage(struct store_request *request, const struct outage *outage)
{
    struct sim_client *client = sender_of(request);
    if (request->number != 0 || !(outage->is_final || outage->is_overdue))
        return;
    session_withdraw(request);
    operation_of(client)->is_void = true;
    rest(client);
}

static void on_lost(struct store_request *request)
{
    const struct host *host = sender_of(request)->host;
    if (!host->process->is_dead)
        world_fail(host->world, "once: a client of %s is cut off, though its node is up",
                   host->name);
}

static enum request_type choose_request(const struct sim_client *client)
{
    struct clients *clients = client->clients;
    if (clients->workload != WORKLOAD_MIXED)
        return clients->workload == WORKLOAD_PUSH ? REQUEST_PUSH : REQUEST_SURVEY;
    if (clients->world->climate.readers & client->host->bit)
        return (enum request_type)DICE_PICK(&clients->world->dice, REQUEST_PEEK, REQUEST_COUNT,
                                            REQUEST_MEASURE);
    return (enum request_type)DICE_PICK(&clients->world->dice, REQUEST_PUSH, REQUEST_PUSH,
                                        REQUEST_PUSH, REQUEST_PUSH, REQUEST_POP, REQUEST_WAIT,
                                        REQUEST_WAIT, REQUEST_PEEK, REQUEST_COUNT, REQUEST_MEASURE);
}

static void send_request(struct sim_client *client)
{
    static const struct request_handlers handlers = {fill, on_response, on_outage, on_lost};
    static const char *const names[] = {"push",  "pop",     "wait",  "peek",
                                        "count", "measure", "survey"};
    struct clients *clients = client->clients;
    struct world *world = clients->world;
    struct sim_request *request = &client->request;
    request->type = choose_request(client);
    request->queue = request->type == REQUEST_SURVEY
                         ? (unsigned)(client - clients->each) % QUEUE_COUNT
                         : (unsigned)world_random(world, QUEUE_COUNT);
    request->history = &clients->histories[request->queue];
    request_begin(request, client->host);
    host_trace(client->host, "begins operation %zu of queue %u: %s", request->place + 1,
               request->queue, names[request->type]);
    client->is_busy = true;
    client->in_session = (struct store_request){.handlers = &handlers};
    session_submit(&client->host->process->session, &client->in_session);
    if (request->type == REQUEST_WAIT)
        timer_set(world, &client->timer, world->now_us + world_random(world, MAX_WAIT_US));
}

static void on_task(struct task *task)
{
    struct sim_client *client = CONTAINER_OF(task, struct sim_client, task);
    const struct clients *clients = client->clients;
    if (client->is_busy) {
        client->request.flags &= ~(unsigned)REQUEST_MAY_BLOCK;
        session_cancel(&client->host->process->session, &client->in_session);
    } else if (clients->workload == WORKLOAD_MIXED ||
               (clients->workload != WORKLOAD_NONE && client->served_us <= clients->workload_us)) {
        send_request(client);
    }
}

static void on_timer(struct timer *timer)
{
    struct sim_client *client = CONTAINER_OF(timer, struct sim_client, timer);
    thread_post(&client->host->process->threads[THREAD_WORKER].is, &client->task, on_task);
}

struct clients *clients_new(struct world *world)
{
    struct clients *clients = NEW(struct clients);
    clients->world = world;
    command_table_init(&clients->commands);
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        history_init(&clients->histories[i], world);
    for (size_t i = 0; i < COUNT_OF(clients->each); i++) {
        struct sim_client *client = &clients->each[i];
        client->clients = clients;
        client->host = &world->hosts[i / CLIENTS_PER_HOST];
        timer_init(&client->timer, on_timer);
        list_init(&client->task.link);
    }
    return clients;
}

void clients_free(struct clients *clients)
{
    FOR_EACH_CLIENT (client, clients, ALL_HOSTS)
        buffer_fini(&client->request.commands);
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        history_fini(&clients->histories[i]);
    command_table_fini(&clients->commands);
    free(clients);
}

const struct store_command *clients_find_command(const void *clients, const struct slice *arguments,
                                                 size_t count)
{
    return dispatch_find_for_store(&((const struct clients *)clients)->commands, arguments, count);
}

void clients_connect(struct host *host)
{
    FOR_EACH_CLIENT (client, host->world->clients, host->bit)
        rest(client);
}

void clients_disconnect(struct host *host)
{
    FOR_EACH_CLIENT (client, host->world->clients, host->bit) {
        if (client->is_busy) {
            operation_of(client)->is_void = client->in_session.number == 0;
            operation_of(client)->may_return = client->request.type == REQUEST_WAIT;
        }
        list_remove(&client->timer.link);
        list_remove(&client->task.link);
    }
    session_abort(&host->process->session);
}

void clients_set_workload(struct clients *clients, enum workload workload)
{
    clients->workload = workload;
    clients->workload_us = clients->world->now_us;
    FOR_EACH_CLIENT (client, clients, ALL_HOSTS)
        if (client->host->process && !client->is_busy)
            rest(client);
}

bool clients_are_served(const struct clients *clients, host_set hosts, uint64_t since_us)
{
    FOR_EACH_CLIENT (client, clients, hosts)
        if (client->served_us <= since_us)
            return false;
    return true;
}

void clients_check_history(const struct clients *clients)
{
    for (size_t i = 0; i < QUEUE_COUNT; i++)
        history_check(&clients->histories[i]);
}
