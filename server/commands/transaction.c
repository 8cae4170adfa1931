#include "server/commands/transaction.h"

#include "common/memory.h"
#include "server/commands/handlers.h"
#include "server/node.h"
#include "server/queue/operations.h"

/* A transaction's listings share one tally, and each of their replies searches all of it. */
#define MAX_LISTINGS 32
/* EXEC cannot give way to other clients, so these bound its time, as its size does. A report takes
 * a hundred times as long as most commands, and may take that long for each of its arguments. */
#define MAX_COMMANDS (2 * KIB * KIB)
#define MAX_REPORT_WORDS 2048
/* With one message added, more than list results can take as RESP. */
#define REPLY_ALLOWANCE (2 * OPERATIONS_MAX_RESULTS_SIZE)

struct transaction {
    struct buffer queued; /* for each: its row in the table, a count, and the arguments */
    size_t count;
    size_t listings;
    size_t report_words;
    bool is_spoiled;
    bool has_orders;
};

struct exec_reply {
    enum {
        EXEC_COLLECTING,
        EXEC_RUNNING,
        EXEC_WAITING
    } stage;
    struct transaction *transaction;
    struct buffer operations; /* while collecting */
    struct slice results;     /* of those, while running */
    struct user *user;        /* likewise: gate_current_user() */

    size_t results_size; /* for which there is room already */

    struct reservation room;
    bool is_too_large; /* the client has been closed, and nothing is kept */
    size_t holes;
    struct buffer immediate; /* what the commands replied at once */
    size_t copied;           /* of that, to `whole` */
    struct buffer whole;
};

void transaction_spoil(struct client *client)
{
    if (client->transaction)
        client->transaction->is_spoiled = true;
}

static void transaction_free(struct transaction **transaction)
{
    buffer_fini(&(*transaction)->queued);
    free(*transaction);
    *transaction = NULL;
}

size_t transaction_memory(const struct client *client)
{
    const struct exec_reply *exec = client->exec_reply;
    const struct transaction *transaction = exec ? exec->transaction : client->transaction;
    return (transaction ? transaction->queued.size : 0) +
           (exec ? exec->immediate.size + exec->whole.size : 0);
}

void transaction_discard(struct client *client)
{
    if (client->transaction)
        transaction_free(&client->transaction);
}

int64_t transaction_count(const struct client *client)
{
    return client->transaction ? (int64_t)client->transaction->count : -1;
}

static bool is_listing(const struct command *command)
{
    return (command->flags & (COMMAND_CALLS | COMMAND_PIPELINES)) == COMMAND_CALLS;
}

static void refuse_excess(struct client *client, size_t limit, const char *unit)
{
    stats_add(client->worker->stats, STAT_REFUSED_TRANSACTIONS, 1);
    reply_error(client_reply(client), "ERR the transaction is over the limit of %zu %s", limit,
                unit);
    transaction_spoil(client);
}

void transaction_queue(const struct invocation *call)
{
    struct client *client = call->client;
    struct buffer *queued = &client->transaction->queued;
    encode_u32(queued, (uint32_t)(call->command - command_table.rows));
    encode_u32(queued, (uint32_t)call->count);
    for (size_t i = 0; i < call->count; i++)
        encode_bytes(queued, call->arguments[i]);
    client->transaction->count++;
    client->transaction->has_orders |= (call->command->flags & COMMAND_ORDERS) != 0;

    size_t limit = client->worker->node->limits.max_request_size;
    if (queued->size > limit)
        refuse_excess(client, limit, "bytes");
    else if (client->transaction->count > MAX_COMMANDS)
        refuse_excess(client, MAX_COMMANDS, "commands");
    else if (call->command->flags & COMMAND_REPORTS &&
             (client->transaction->report_words += call->count) > MAX_REPORT_WORDS)
        refuse_excess(client, MAX_REPORT_WORDS, "words in INFO, COMMAND and the like");
    else if (is_listing(call->command) && ++client->transaction->listings > MAX_LISTINGS)
        refuse_excess(client, MAX_LISTINGS, "listings");
    else
        reply_status(client_reply(client), "QUEUED");
    if (client->transaction->is_spoiled)
        buffer_fini(queued);
}

void multi_command(const struct invocation *call)
{
    if (call->client->transaction) {
        reply_error(client_reply(call->client), "ERR MULTI calls can not be nested");
        return;
    }
    call->client->transaction = NEW(struct transaction);
    reply_status(client_reply(call->client), "OK");
}

void discard_command(const struct invocation *call)
{
    if (!call->client->transaction) {
        reply_error(client_reply(call->client), "ERR DISCARD without MULTI");
        return;
    }
    transaction_discard(call->client);
    reply_status(client_reply(call->client), "OK");
}

bool transaction_is_running(const struct client *client)
{
    return client->exec_reply && client->exec_reply->stage == EXEC_RUNNING;
}

void transaction_on_defer(struct client *client, struct reply_slot *slot)
{
    if (!transaction_is_running(client))
        return;
    slot->is_in_exec = true;
    slot->exec_offset = client->worker->reply.size;
    client->exec_reply->holes++;
}

bool transaction_take_operation(struct client *client, const struct operation *operation)
{
    struct exec_reply *exec = client->exec_reply;
    struct result result;
    if (!exec)
        return false;
    if (exec->stage == EXEC_COLLECTING) {
        message_put_operation(&exec->operations, operation);
    } else {
        message_next_result(&exec->results, &result);
        orders_reply(client, client_reply(client), operation, result);
    }
    return true;
}

static void forget_replies(struct worker *worker)
{
    worker->reply.size = 0;
    worker->muted_reply.size = 0;
}

/* Call it when the worker has a new part of the reply. No error can stand in for a reply that is
 * too large, since the client would take it that nothing ran. */
static void limit_reply(struct client *client)
{
    struct exec_reply *exec = client->exec_reply;
    struct worker *worker = client->worker;
    size_t size = exec->whole.size + exec->immediate.size - exec->copied + worker->reply.size +
                  worker->muted_reply.size;
    size_t uncovered = size - MIN(size, 2 * exec->results_size);
    if (size > REPLY_ALLOWANCE + worker->node->settings->max_message_size ||
        !reservation_cover(&exec->room, uncovered, exec->holes > 0 ? 2 : 1)) {
        if (connection_is_sending(&client->connection))
            client_note_cut(client, STAT_CUT_OVERSIZE, "the reply to its EXEC is too large");
        connection_close(&client->connection);
        buffer_fini(&exec->immediate);
        buffer_fini(&exec->whole);
        exec->copied = 0;
        exec->is_too_large = true;
    }
    if (exec->is_too_large)
        forget_replies(worker);
}

static void copy_immediate(struct exec_reply *exec, size_t end)
{
    if (exec->is_too_large)
        return;
    struct slice immediate = buffer_slice(&exec->immediate);
    buffer_append(&exec->whole, (struct slice){immediate.data + exec->copied, end - exec->copied});
    exec->copied = end;
}

static void send_if_whole(struct client *client)
{
    struct exec_reply *exec = client->exec_reply;
    reservation_release(&exec->room);
    if (exec->holes == 0) {
        bool is_immediate = exec->whole.size == 0;
        if (!is_immediate)
            copy_immediate(exec, exec->immediate.size);
        connection_release(&client->connection, is_immediate ? &exec->immediate : &exec->whole);
        buffer_fini(&exec->immediate);
        buffer_fini(&exec->whole);
        free(exec);
        client->exec_reply = NULL;
    }
    client_count_memory(client);
}

void transaction_fill(struct client *client, struct reply_slot slot, struct buffer *reply)
{
    struct exec_reply *exec = client->exec_reply;
    limit_reply(client);
    copy_immediate(exec, slot.exec_offset);
    buffer_append(&exec->whole, buffer_slice(reply));
    reply->size = 0;
    exec->holes--;
    send_if_whole(client);
}

static void visit_queued(struct client *client, command_handler *visit)
{
    struct slice queued = buffer_slice(&client->exec_reply->transaction->queued);
    struct slice *arguments = NULL;
    size_t capacity = 0;
    for (struct decoder in = {.rest = queued}; in.rest.size > 0;) {
        const struct command *command = &command_table.rows[decode_u32(&in)];
        size_t count = decode_u32(&in);
        arguments = memory_grow(arguments, &capacity, count, sizeof(*arguments));
        for (size_t i = 0; i < count; i++)
            arguments[i] = decode_bytes(&in);
        visit(&(struct invocation){client, command, arguments, count, NULL});
    }
    free(arguments);
}

/* The users may have been reloaded while the order was out. What that did cannot be undone. */
static bool may_still_run(const struct invocation *call)
{
    const struct exec_reply *exec = call->client->exec_reply;
    if (!exec->transaction->has_orders || call->command->flags & COMMAND_ORDERS)
        return true;
    if (exec->user)
        return command_check_right(call, exec->user);
    reply_error(client_reply(call->client), "NOPERM The user was removed, or has a new password");
    return false;
}

static void run_one(const struct invocation *call)
{
    unsigned flags = call->command->flags;
    /* The others concern only the client, which is closed. */
    if (call->client->exec_reply->is_too_large && !(flags & (COMMAND_CALLS | COMMAND_ORDERS)))
        return;
    if (!(flags & COMMAND_LANES))
        batcher_catch_up(&call->client->worker->batcher);
    if (may_still_run(call))
        command_run(call);
    limit_reply(call->client);
}

static void run_all(struct client *client)
{
    struct exec_reply *exec = client->exec_reply;
    connection_hold(&client->connection);
    reply_array(client_reply(client), exec->transaction->count);
    exec->user = exec->transaction->has_orders ? gate_current_user(client) : NULL;
    exec->stage = EXEC_RUNNING;
    visit_queued(client, run_one);
    exec->stage = EXEC_WAITING;
    user_unref(exec->user);
    transaction_free(&exec->transaction);

    exec->immediate = client->worker->reply;
    client->worker->reply = (struct buffer){0};
    forget_replies(client->worker);
    send_if_whole(client);
}

static void on_order_done(struct client *client, struct outcome outcome)
{
    if (outcome.kind == OUTCOME_APPLIED) {
        client->exec_reply->results = outcome.bytes;
        client->exec_reply->results_size = outcome.bytes.size;
        run_all(client);
        return;
    }
    if (outcome.kind == OUTCOME_REFUSED)
        reply_error(client_reply(client), "EXECABORT Transaction discarded because of: %.*s",
                    (int)outcome.bytes.size, outcome.bytes.data);
    transaction_free(&client->exec_reply->transaction);
    free(client->exec_reply);
    client->exec_reply = NULL;
    client_count_memory(client);
}

static void collect_one(const struct invocation *call)
{
    if (call->command->flags & COMMAND_ORDERS || call->command->handler == select_command)
        call->command->handler(call);
    forget_replies(call->client->worker);
}

/* Returns false if none of the list commands was well-formed. */
static bool place_order(struct client *client)
{
    struct exec_reply *exec = client->exec_reply;
    uint8_t database = client->database;
    visit_queued(client, collect_one);
    client->database = database;
    if (exec->operations.size == 0)
        return false;
    orders_place_together(client, buffer_slice(&exec->operations), on_order_done);
    buffer_fini(&exec->operations);
    return true;
}

void exec_command(const struct invocation *call)
{
    struct client *client = call->client;
    struct transaction *transaction = client->transaction;
    if (!transaction || transaction->is_spoiled) {
        reply_error(client_reply(client), "%s",
                    transaction ? "EXECABORT Transaction discarded because of previous errors."
                                : "ERR EXEC without MULTI");
        transaction_discard(client);
        return;
    }

    client->exec_reply = NEW(struct exec_reply);
    client->exec_reply->transaction = transaction;
    client->exec_reply->room.budget = &client->worker->node->budget;
    client->transaction = NULL;
    if (!transaction->has_orders || !place_order(client))
        run_all(client);
}
