#include "server/client.h"

#include <errno.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/memory.h"
#include "common/quote.h"
#include "server/commands/command.h"
#include "server/commands/transaction.h"
#include "server/node.h"

/* How long one client's commands may keep the others waiting. The command under way is finished. */
#define TURN_US (2 * MILLISECOND_US)
/* What OpenSSL keeps for a connection. */
#define TLS_SESSION_SIZE (16 * KIB)

static struct client *owner_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct client, connection);
}

void client_open(struct worker *worker, int fd, struct tls *tls, uint64_t id)
{
    struct client *client = NEW(struct client);
    client->worker = worker;
    client->id = id;
    client->connected_us = worker_read_clock(worker);
    list_init(&client->parked_link);
    connection_open(&client->connection, &worker->net, fd, tls);
    gate_enter(client);
    client_count_memory(client);
}

static size_t label_size(const char *label)
{
    return label ? strlen(label) : 0;
}

void client_count_memory(struct client *client)
{
    size_t buffers = transaction_memory(client) +
                     client->progress.arguments * sizeof(struct slice) +
                     (client->blocked_on ? client->blocked_on->operations.size : 0);
    size_t names = sizeof(*client) + (client->connection.tls ? TLS_SESSION_SIZE : 0) +
                   client->subscriber.memory + label_size(client->name) +
                   label_size(client->library_name) + label_size(client->library_version);
    connection_charge(&client->connection, buffers, names);
}

bool client_admit_names(struct client *client, size_t size, enum stat_id refusal)
{
    const struct budget *budget = &client->worker->node->budget;
    if (budget_has_room_for_names(budget, size, client->connection.name_memory + size))
        return true;
    stats_add(client->worker->stats, refusal, 1);
    reply_error(client_reply(client),
                "OOM there is no room for more names within max-client-memory, which is %zu",
                budget->limit);
    return false;
}

static void client_free(struct client *client)
{
    /* A transaction may have subscribed after the connection closed. */
    registry_unsubscribe_all(&client->worker->registry, &client->subscriber);
    transaction_discard(client);
    gate_leave(client);
    free(client->name);
    free(client->library_name);
    free(client->library_version);
    free(client);
}

/* Does whatever was waiting for the deferred replies. */
static void proceed(struct client *client)
{
    if (client->deferred > 0 || client->is_running)
        return;
    if (client->is_closed)
        client_free(client);
    else if (client->is_finishing)
        connection_finish(&client->connection);
    else
        connection_resume(&client->connection);
}

void client_finish(struct client *client)
{
    client->is_finishing = true;
    registry_unsubscribe_all(&client->worker->registry, &client->subscriber);
    orders_abandon(client);
    client_count_memory(client);
    connection_pause(&client->connection);
    if (client->deferred == 0 && !client->is_running)
        connection_finish(&client->connection);
}

void client_note_cut(struct client *client, enum stat_id stat, const char *reason)
{
    struct address remote = connection_remote(&client->connection);
    stats_add(client->worker->stats, stat, 1);
    log_warning(client->worker->node->log, "disconnecting client %" PRIu64 " at %s, named %s: %s",
                client->id, address_format(&remote).text,
                quote(slice_of(client->name ? client->name : "")).text, reason);
}

static bool is_muted(const struct client *client)
{
    return client->reply_mode == REPLIES_OFF || client->reply_mode == REPLIES_SKIP_THIS;
}

static struct reply reply_or_void(struct worker *worker, enum protocol protocol, bool is_void)
{
    return (struct reply){is_void ? &worker->muted_reply : &worker->reply, protocol};
}

struct reply client_reply(struct client *client)
{
    return reply_or_void(client->worker, client->protocol, is_muted(client));
}

struct reply client_push(struct client *client)
{
    return reply_or_void(client->worker, client->protocol, false);
}

static void send_reply(struct client *client)
{
    struct worker *worker = client->worker;
    if (worker->reply.size > 0)
        connection_reply(&client->connection, &worker->reply);
    worker->muted_reply.size = 0;
}

bool client_await_replies(struct client *client)
{
    /* On a lone worker this completes them on the spot. */
    if (client->deferred > 0)
        batcher_flush(&client->worker->batcher);
    return client->deferred == 0 && client_is_live(client);
}

bool client_park(struct client *client, struct list *parked)
{
    stats_add(client->worker->stats, STAT_PAUSES, 1);
    list_remove(&client->parked_link);
    list_append(parked, &client->parked_link);
    return false;
}

void client_resume_parked(struct list *parked)
{
    for (struct list *link; (link = list_pop(parked));)
        connection_resume(&CONTAINER_OF(link, struct client, parked_link)->connection);
}

struct reply_slot client_defer_reply(struct client *client)
{
    struct reply_slot slot = {.protocol = client->protocol, .is_muted = is_muted(client)};
    transaction_on_defer(client, &slot);
    client->deferred++;
    return slot;
}

struct reply client_begin_reply(struct client *client, struct reply_slot slot)
{
    return reply_or_void(client->worker, slot.protocol, slot.is_muted);
}

void client_end_reply(struct client *client, struct reply_slot slot)
{
    if (slot.is_in_exec)
        transaction_fill(client, slot, &client->worker->reply);
    send_reply(client);
    client->deferred--;
    proceed(client);
}

/* Returns false if it has to wait for earlier replies first. */
static bool refuse_input(struct client *client, const struct request *request, ssize_t error)
{
    if (!client_await_replies(client))
        return false;
    reply_error(client_push(client), "ERR Protocol error: %s", request->error);
    client_note_cut(client, error == -E2BIG ? STAT_CUT_OVERSIZE : STAT_CUT_PROTOCOL,
                    quote(slice_of(request->error)).text);
    client_finish(client);
    return true;
}

/* Like command_dispatch(). A large request waits until there is memory for its copies. */
static bool run_request(struct client *client, size_t size, struct slice *following)
{
    struct worker *worker = client->worker;
    struct budget *budget = &worker->node->budget;
    if (client->transaction)
        size += client->connection.owner_memory;
    if (size < BUDGET_SMALL_SIZE)
        return command_dispatch(client, &worker->request, following);

    size_t admitted = budget_admit(budget, size);
    if (admitted == 0)
        return client_park(client, &worker->memory_waiters);
    bool has_run = command_dispatch(client, &worker->request, following);
    budget_release(budget, admitted);
    return has_run;
}

static size_t on_input(struct connection *connection, struct slice input)
{
    struct client *client = owner_of(connection);
    struct worker *worker = client->worker;
    struct request *request = &worker->request;
    struct slice rest = input;

    uint64_t turn_ends_us = clock_coarse_us() + TURN_US;
    client->is_running = true;
    while (client_is_live(client)) {
        bool is_stranger = !client->identity.user;
        ssize_t size = resp_parse(request, &client->progress, rest,
                                  is_stranger ? &gate_stranger_limits : &worker->node->limits);
        if (size == 0)
            break;
        struct slice following = rest;
        slice_take(&following, (size_t)MAX(size, 0));
        if (size < 0 ? !refuse_input(client, request, size)
                     : !run_request(client, (size_t)size, &following)) {
            connection_pause(connection);
            break;
        }
        rest = following;
        send_reply(client);
        if (is_stranger && !client->identity.user)
            gate_limit_stranger(client);
        batcher_start_if_full(&worker->batcher);
        if (rest.size > 0 && clock_coarse_us() > turn_ends_us) {
            connection_pause(connection);
            connection_resume(connection);
            break;
        }
    }
    client->is_running = false;
    client_count_memory(client);
    if (client->is_finishing)
        proceed(client);
    return input.size - rest.size;
}

/* A client that waits for a job must not be given one that it may never read. */
static void on_hang_up(struct connection *connection)
{
    if (owner_of(connection)->blocked_on)
        client_finish(owner_of(connection));
}

static void on_end(struct connection *connection)
{
    client_finish(owner_of(connection));
}

static void on_limit(struct connection *connection, enum stat_id limit)
{
    if (limit == STAT_CUT_TLS) {
        char reason[160];
        snprintf(reason, sizeof(reason), "TLS failed: %s", connection->tls->failure);
        client_note_cut(owner_of(connection), limit, reason);
        return;
    }
    client_note_cut(owner_of(connection), limit,
                    limit == STAT_CUT_OUTBOX
                        ? "it reads too slowly, and its backlog passed max-outbox-size"
                        : "clients passed max-client-memory, and it held the most");
}

static void on_closed(struct connection *connection)
{
    struct client *client = owner_of(connection);
    registry_unsubscribe_all(&client->worker->registry, &client->subscriber);
    stats_add(client->worker->stats, STAT_CONNECTIONS_CLOSED, 1);
    list_remove(&client->parked_link);
    orders_abandon(client);
    client->is_closed = true;
    proceed(client);
}

const struct net_handlers client_handlers = {on_input, on_hang_up, on_end, on_limit, on_closed};
