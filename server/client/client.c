#include "server/client/client.h"

#include <inttypes.h>

#include "common/memory.h"
#include "common/quote.h"
#include "server/client/input.h"
#include "server/client/sign_in.h"
#include "server/net/eviction.h"

/* What OpenSSL keeps for a connection. */
#define TLS_SESSION_SIZE (16 * KIB)
#define MAX_KEPT_SCRATCH_SIZE MIB
#define MEMORY_RETRY_MS 2

static struct client *owner_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct client, connection);
}

void client_open(struct client_set *set, int fd, struct tls *tls, uint64_t id)
{
    struct client *client = NEW(struct client);
    client->set = set;
    client->id = id;
    client->connected_us = loop_read_clock(set->net.loop);
    list_init(&client->pause_link);
    list_init(&client->identity.link);
    connection_open(&client->connection, &set->net, fd, tls);
    sign_in_reset(client);
    client_count_memory(client);
}

static void client_free(struct client *client)
{
    client->set->handlers->on_free(client);
    sign_in_set_user(client, NULL);
    free(client->name);
    free(client->library_name);
    free(client->library_version);
    free(client);
}

static size_t label_size(const char *label)
{
    return label ? strlen(label) : 0;
}

void client_count_memory(struct client *client)
{
    size_t buffers = client->command_memory + client->watches.capacity + client->replies.memory +
                     client->progress.arguments * sizeof(struct slice);
    size_t names = sizeof(*client) + (client->connection.tls ? TLS_SESSION_SIZE : 0) +
                   client->subscription_memory + label_size(client->name) +
                   label_size(client->library_name) + label_size(client->library_version);
    connection_charge(&client->connection, buffers, names);
}

bool client_has_room_for_names(const struct client *client, size_t size)
{
    return budget_has_room_for_names(client->set->net.budget, size,
                                     client->connection.name_memory + size);
}

void client_proceed(struct client *client)
{
    if (client->replies.pending > 0 || client->is_running)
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
    client->set->handlers->on_leave(client);
    connection_pause(&client->connection);
    if (client->replies.pending == 0 && !client->is_running)
        connection_finish(&client->connection);
}

void client_log_cut(struct client *client, enum stat_id stat, const char *reason)
{
    struct address remote = connection_remote(&client->connection);
    client_count(client, stat, 1);
    recent_cuts_add(&client->set->cuts, client, stat, reason, client->set->net.loop->now_us);
    log_warning(client->set->log, "disconnecting client %" PRIu64 " at %s, named %s: %s",
                client->id, address_format(&remote).text, quote(client_name(client)).text, reason);
}

bool client_pause(struct client *client, struct list *paused)
{
    client_count(client, STAT_PAUSES, 1);
    list_remove(&client->pause_link);
    list_append(paused, &client->pause_link);
    return false;
}

void client_resume_all(struct list *paused)
{
    /* In their order, and before a client that has just had its turn can take the room again. */
    while (!list_is_empty(paused)) {
        struct client *client = CONTAINER_OF(paused->previous, struct client, pause_link);
        list_remove(&client->pause_link);
        connection_resume_first(&client->connection);
    }
}

static size_t on_input(struct connection *connection, struct slice input)
{
    return input_run(owner_of(connection), input);
}

static void on_hang_up(struct connection *connection)
{
    owner_of(connection)->set->handlers->on_hang_up(owner_of(connection));
}

static void on_end(struct connection *connection)
{
    client_finish(owner_of(connection));
}

static void on_room(struct connection *connection)
{
    owner_of(connection)->set->handlers->on_room(owner_of(connection));
    connection_resume(connection);
}

static void on_limit(struct connection *connection, enum stat_id limit)
{
    if (limit == STAT_CUT_TLS) {
        char reason[160];
        snprintf(reason, sizeof(reason), "TLS failed: %s", connection->tls->failure);
        client_log_cut(owner_of(connection), limit, reason);
        return;
    }
    const char *reason = "it closed while this node was stalled, so what it had sent is not run";
    if (limit == STAT_CUT_OUTBOX)
        reason = "it reads too slowly, and its backlog passed max-outbox-size";
    else if (limit == STAT_CUT_MEMORY)
        reason = "clients passed max-client-memory, and it held the most";
    client_log_cut(owner_of(connection), limit, reason);
}

static void on_closed(struct connection *connection)
{
    struct client *client = owner_of(connection);
    client_count(client, STAT_CONNECTIONS_CLOSED, 1);
    list_remove(&client->pause_link);
    sign_in_cancel(client);
    client->set->handlers->on_leave(client);
    client->is_closed = true;
    client_proceed(client);
}

void client_set_init(struct client_set *set)
{
    static const struct net_handlers handlers = {on_input, on_hang_up, on_end,
                                                 on_room,  on_limit,   on_closed};
    set->net.handlers = &handlers;
    net_init(&set->net);
    sign_in_init(set);
    list_init(&set->memory_waiters);
    uv_timer_init(&set->net.loop->uv, &set->memory_timer);
}

void client_set_close(struct client_set *set)
{
    net_close(&set->net);
    sign_in_close(set);
    recent_cuts_fini(&set->cuts);
    uv_close((uv_handle_t *)&set->memory_timer, NULL);
}

void client_set_fini(struct client_set *set)
{
    request_fini(&set->request);
    buffer_fini(&set->reply);
    buffer_fini(&set->muted_reply);
}

/* Nothing tells us when the other threads release memory. */
static void resume_memory_waiters(struct client_set *set)
{
    if (list_is_empty(&set->memory_waiters))
        return;
    if (budget_is_admitting(set->net.budget))
        client_resume_all(&set->memory_waiters);
    else
        loop_wake_in(&set->memory_timer, MEMORY_RETRY_MS);
}

void client_set_end_turn(struct client_set *set)
{
    net_write_replies(&set->net);
    if (budget_is_exceeded(set->net.budget))
        eviction_start(set->net.eviction, &set->net);
    resume_memory_waiters(set);
    if (set->request.capacity * sizeof(struct slice) + set->reply.capacity +
            set->muted_reply.capacity >
        MAX_KEPT_SCRATCH_SIZE)
        client_set_fini(set);
}
