#include "server/commands/exec.h"

#include "common/memory.h"
#include "server/client/sign_in.h"
#include "server/commands/dispatch.h"
#include "server/commands/rights.h"
#include "server/commands/script_messages.h"

/* With one message added, more than the store's replies can take. */
#define REPLY_ALLOWANCE (2 * CALL_MAX_REPLY_SIZE)
/* As its parts, and as a whole. */
#define REPLY_COPIES 2
#define RUNS_FIRST (COMMAND_STORE | COMMAND_STORE_STATE)

#define ABORTED "EXECABORT Transaction discarded because of: "

struct exec {
    struct store_request request;
    struct pending_reply *head;
    size_t weight;
    struct client *client;
    struct buffer queued;
    struct buffer watches;
    size_t count;
    bool has_own_messages;
    uint8_t database; /* the client's before, for when the store refuses */

    /* From the first pass. For each of its commands, whether it goes to the store, and else its
     * reply. */
    struct buffer outcomes;
    struct buffer store_commands;

    /* For the second. */
    struct decoder next_outcome;
    struct slice next_result;
    size_t results_size;
    bool has_waited;   /* so that the users may have changed... */
    struct user *user; /* ...and this is sign_in_current_user() */
    size_t muted_size;
    struct reservation room;
    bool is_too_large; /* the client has been closed */
};

void exec_add_command(struct buffer *queued, const struct invocation *invocation)
{
    buffer_append(queued, (struct slice){(const char *)&invocation->command, sizeof(void *)});
    encode_u32(queued, (uint32_t)invocation->count);
    for (size_t i = 0; i < invocation->count; i++)
        encode_bytes(queued, invocation->arguments[i]);
}

static void for_each_command(struct exec *exec,
                             void (*visit)(struct exec *exec, const struct invocation *invocation))
{
    struct invocation invocation = {.client = exec->client,
                                    .services = services_of(exec->client),
                                    .store_commands = &exec->store_commands};
    struct slice *arguments = NULL;
    size_t capacity = 0;
    for (struct decoder in = {.rest = buffer_slice(&exec->queued)}; in.rest.size > 0;) {
        memcpy(&invocation.command, decode_raw(&in, sizeof(void *)).data, sizeof(void *));
        invocation.count = decode_u32(&in);
        arguments = memory_grow(arguments, &capacity, invocation.count, sizeof(*arguments));
        for (size_t i = 0; i < invocation.count; i++)
            arguments[i] = decode_bytes(&in);
        invocation.arguments = arguments;
        visit(exec, &invocation);
    }
    free(arguments);
}

static void run_if_first(struct exec *exec, const struct invocation *invocation)
{
    if (!(invocation->command->flags & RUNS_FIRST))
        return;
    struct buffer *reply = command_reply(invocation).out;
    size_t size_before = exec->store_commands.size;
    dispatch_run(invocation);
    encode_u8(&exec->outcomes, exec->store_commands.size > size_before);
    encode_bytes(&exec->outcomes, buffer_slice(reply));
    reply->size = 0;
}

static void reply_with_outcome(struct exec *exec, const struct invocation *invocation)
{
    bool is_from_store = decode_u8(&exec->next_outcome);
    struct slice reply = decode_bytes(&exec->next_outcome);
    if (is_from_store) {
        message_next_item(&exec->next_result, &reply);
        script_messages_publish(invocation->services, exec->client, &reply);
    }
    buffer_append(command_reply(invocation).out, reply);
}

/* What the store has done cannot be undone, but the rest can still be refused. */
static bool may_still_run(const struct exec *exec, const struct invocation *invocation)
{
    if (!exec->has_waited || (exec->user && rights_allow_command(invocation, exec->user)))
        return true;
    if (exec->user)
        rights_refuse(invocation);
    else
        reply_error(command_reply(invocation),
                    "NOPERM The user was removed, or has a new password");
    return false;
}

/* No error can stand in for a reply that is too large, since the client would take it that nothing
 * ran. There is room for the store's results already. */
static void commit_reply(struct exec *exec)
{
    struct client *client = exec->client;
    exec->muted_size += client->set->muted_reply.size;
    replies_commit(client);
    size_t size = client->replies.memory + exec->muted_size;
    if (exec->is_too_large ||
        (size <= REPLY_ALLOWANCE + client->set->limits.max_argument_size &&
         reservation_cover(&exec->room, size - MIN(size, 2 * exec->results_size), REPLY_COPIES)))
        return;
    if (connection_is_sending(&client->connection))
        client_log_cut(client, STAT_CUT_OVERSIZE, "the reply to its EXEC is too large");
    connection_close(&client->connection);
    exec->is_too_large = true;
}

static void run_or_reply(struct exec *exec, const struct invocation *invocation)
{
    unsigned flags = invocation->command->flags;
    if (flags & RUNS_FIRST) {
        reply_with_outcome(exec, invocation);
    } else if (!exec->is_too_large || flags & COMMAND_CALLS) {
        /* The others would concern only the client, which is closed. */
        if (!(flags & COMMAND_PIPELINES))
            batcher_catch_up(invocation->services->batcher);
        if (may_still_run(exec, invocation))
            dispatch_run(invocation);
    }
    commit_reply(exec);
}

/* The reply's beginning has been written. */
static void finish(struct exec *exec, struct pending_reply *head)
{
    exec->client->command_memory = 0;
    store_worker_weigh(services_of(exec->client)->store, &exec->weight, 0);
    reservation_release(&exec->room);
    user_unref(exec->user);
    buffer_fini(&exec->queued);
    buffer_fini(&exec->watches);
    buffer_fini(&exec->outcomes);
    buffer_fini(&exec->store_commands);
    free(exec);
    replies_complete(head);
}

static void run_rest(struct exec *exec, struct pending_reply *head, struct slice results)
{
    struct client *client = exec->client;
    exec->next_outcome.rest = buffer_slice(&exec->outcomes);
    exec->next_result = results;
    exec->results_size = results.size;

    replies_cork(client);
    for_each_command(exec, run_or_reply);
    reply_array(replies_begin(head), exec->count);
    finish(exec, head);
}

static struct exec *exec_of(struct store_request *request)
{
    return CONTAINER_OF(request, struct exec, request);
}

static void discard(struct exec *exec, const char *prefix, struct slice error)
{
    exec->client->database = exec->database;
    reply_error(replies_begin(exec->head), "%s%.*s", prefix, (int)error.size, error.data);
    finish(exec, exec->head);
}

static void refuse(struct exec *exec, const char *error)
{
    client_count(exec->client, STAT_REFUSED_QUEUE, 1);
    /* Clients try again after LOADING, but only if the reply begins with it. */
    discard(exec, strstr(error, "LOADING") == error ? "" : ABORTED, slice_of(error));
}

static bool fill(struct store_request *request, struct wire_request *wire)
{
    struct exec *exec = exec_of(request);
    if (request->was_delayed && store_worker_has_given_up(exec->client)) {
        refuse(exec, STORE_WORKER_GIVEN_UP);
        return false;
    }
    wire->flags = REQUEST_ATOMIC | (exec->has_own_messages ? REQUEST_OWN_MESSAGES : 0);
    wire->commands = buffer_slice(&exec->store_commands);
    wire->watches = buffer_slice(&exec->watches);
    store_worker_describe(exec->client, wire);
    return true;
}

static void on_response(struct store_request *request, const struct wire_response *response)
{
    struct exec *exec = exec_of(request);
    store_worker_count(services_of(exec->client)->store, response->counts);
    if (response->flags & RESPONSE_REFUSED) {
        discard(exec, ABORTED, decode_bytes(&(struct decoder){.rest = response->replies}));
        return;
    }
    if (response->flags & RESPONSE_ABORTED) {
        exec->client->database = exec->database;
        reply_null_array(replies_begin(exec->head));
        finish(exec, exec->head);
        return;
    }
    exec->has_waited = true;
    exec->user = sign_in_current_user(exec->client);
    run_rest(exec, exec->head, response->replies);
}

/* One that was sent stays, so that its messages go out if it turns out to have been applied. */
static void on_outage(struct store_request *request, const struct outage *outage)
{
    struct exec *exec = exec_of(request);
    if (request->number != 0) {
        if (outage->is_overdue) {
            store_worker_cut(exec->client);
            store_worker_weigh(services_of(exec->client)->store, &exec->weight, 0);
        }
    } else if (outage->is_final || outage->is_overdue || store_worker_has_given_up(exec->client)) {
        session_withdraw(request);
        refuse(exec, outage->error);
    }
}

static void on_lost(struct store_request *request)
{
    store_worker_cut(exec_of(request)->client);
    finish(exec_of(request), exec_of(request)->head);
}

void exec_start(struct client *client, struct buffer *queued, size_t count, unsigned flags)
{
    static const struct request_handlers handlers = {fill, on_response, on_outage, on_lost};
    struct exec *exec = NEW(struct exec);
    *exec = (struct exec){
        .request.handlers = &handlers,
        .client = client,
        .queued = *queued,
        .watches = client->watches,
        .count = count,
        .has_own_messages = flags & (COMMAND_PUBLISHES | COMMAND_SUBSCRIBES | COMMAND_UNSUBSCRIBES),
        .database = client->database,
        .room.budget = client->set->net.budget};
    *queued = client->watches = (struct buffer){0};
    if (flags & RUNS_FIRST)
        for_each_command(exec, run_if_first);
    if (exec->store_commands.size == 0 && exec->watches.size == 0) {
        run_rest(exec, replies_defer(client), SLICE(""));
        return;
    }
    struct store_worker *store = services_of(client)->store;
    exec->head = replies_defer(client);
    client->command_memory += exec->outcomes.size;
    store_worker_weigh(store, &exec->weight, exec->store_commands.size + exec->watches.size);
    session_submit(&store->session, &exec->request);
}
