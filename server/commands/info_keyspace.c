#include "server/commands/info_keyspace.h"

#include <inttypes.h>

#include "common/memory.h"
#include "server/store/store.h"

#define PATIENCE_MS 100

struct query {
    struct store_request request;
    struct store_worker *store;
    struct pending_reply *pending;
    struct buffer text;
    struct buffer command;
    uv_timer_t timer;
};

void info_keyspace_count(struct store_call *call)
{
    keyspace_close_keys(call->keyspace);
    for (unsigned i = 0; i < KEY_DATABASE_COUNT; i++) {
        const struct database_summary *database = &call->keyspace->summary.databases[i];
        if (database->keys > 0)
            buffer_printf(call->reply.out,
                          "db%u:keys=%" PRIu64 ",expires=%" PRIu64 ",avg_ttl=%" PRIu64 "\r\n", i,
                          database->keys, database->expiring_keys,
                          summary_average_ttl_ms(database, call->keyspace->now_ms));
    }
}

static void write_reply(struct reply reply, struct buffer *text, const struct store_worker *store)
{
    buffer_append(text, buffer_slice(&store->key_counts));
    reply_text(reply, buffer_slice(text));
    buffer_fini(text);
}

static struct query *query_of(struct store_request *request)
{
    return CONTAINER_OF(request, struct query, request);
}

static void on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void finish(struct store_request *request)
{
    struct query *query = query_of(request);
    buffer_fini(&query->command);
    uv_close((uv_handle_t *)&query->timer, on_closed);
    write_reply(replies_begin(query->pending), &query->text, query->store);
    replies_complete(query->pending);
}

static bool fill(struct store_request *request, struct wire_request *wire)
{
    wire->commands = buffer_slice(&query_of(request)->command);
    return true;
}

static void on_response(struct store_request *request, const struct wire_response *response)
{
    struct buffer *counts = &query_of(request)->store->key_counts;
    counts->size = 0;
    buffer_append(counts, decode_bytes(&(struct decoder){.rest = response->replies}));
    finish(request);
}

static void on_timeout(uv_timer_t *timer)
{
    struct query *query = timer->data;
    session_abandon(&query->store->session, &query->request);
    finish(&query->request);
}

/* A lone node makes its store at the first command, and this is none. */
static bool can_ask(const struct store_worker *store)
{
    struct store_health *health = store_health(store->store);
    bool exists = health->store_id != 0;
    free(health);
    return exists && store->session.route.state == ROUTE_READY;
}

void info_keyspace_reply(const struct invocation *invocation, struct buffer *text)
{
    static const struct request_handlers handlers = {fill, on_response, NULL, finish};
    struct store_worker *store = invocation->services->store;
    if (!can_ask(store)) {
        write_reply(command_reply(invocation), text, store);
        return;
    }
    struct query *query = NEW(struct query);
    *query = (struct query){
        {.handlers = &handlers}, store, replies_defer(invocation->client), .text = *text};
    message_put_command(&query->command, 0, 0, invocation->arguments, 1);
    session_submit(&store->session, &query->request);
    uv_timer_init(&store->clients->net.loop->uv, &query->timer);
    query->timer.data = query;
    uv_update_time(query->timer.loop);
    uv_timer_start(&query->timer, on_timeout, PATIENCE_MS, 0);
}
