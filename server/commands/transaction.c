#include "server/commands/transaction.h"

#include "common/memory.h"
#include "server/commands/handlers.h"
#include "server/node.h"

struct transaction {
    struct buffer queued; /* for each: its row in the table, a count, and the arguments */
    size_t count;
    bool is_spoiled;
};

struct exec_reply {
    bool is_running;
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

static void transaction_free(struct client *client, struct transaction *transaction)
{
    buffer_fini(&transaction->queued);
    free(transaction);
    connection_charge(&client->connection, 0);
}

void transaction_discard(struct client *client)
{
    if (client->transaction)
        transaction_free(client, client->transaction);
    client->transaction = NULL;
}

int64_t transaction_count(const struct client *client)
{
    return client->transaction ? (int64_t)client->transaction->count : -1;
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

    size_t limit = client->worker->node->limits.max_request_size;
    if (queued->size > limit) {
        stats_add(client->worker->stats, STAT_REFUSED_TRANSACTIONS, 1);
        reply_error(client_reply(client), "ERR the transaction is over the limit of %zu bytes",
                    limit);
        transaction_spoil(client);
    } else {
        reply_status(client_reply(client), "QUEUED");
    }
    if (client->transaction->is_spoiled)
        buffer_fini(queued);
    connection_charge(&client->connection, queued->size);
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
    return client->exec_reply && client->exec_reply->is_running;
}

void transaction_on_defer(struct client *client, struct reply_slot *slot)
{
    if (!transaction_is_running(client))
        return;
    slot->is_in_exec = true;
    slot->exec_offset = client->worker->reply.size;
    client->exec_reply->holes++;
}

static void copy_immediate(struct exec_reply *exec, size_t end)
{
    struct slice immediate = buffer_slice(&exec->immediate);
    buffer_append(&exec->whole, (struct slice){immediate.data + exec->copied, end - exec->copied});
    exec->copied = end;
}

static void send_if_whole(struct client *client)
{
    struct exec_reply *exec = client->exec_reply;
    if (exec->holes > 0)
        return;
    copy_immediate(exec, exec->immediate.size);
    connection_release(&client->connection, &exec->whole);
    buffer_fini(&exec->immediate);
    free(exec);
    client->exec_reply = NULL;
}

void transaction_fill(struct client *client, struct reply_slot slot, struct buffer *reply)
{
    struct exec_reply *exec = client->exec_reply;
    copy_immediate(exec, slot.exec_offset);
    buffer_append(&exec->whole, buffer_slice(reply));
    reply->size = 0;
    exec->holes--;
    send_if_whole(client);
}

static void run_queued(struct client *client, struct slice queued)
{
    struct slice *arguments = NULL;
    size_t capacity = 0;
    for (struct decoder in = {.rest = queued}; in.rest.size > 0;) {
        const struct command *command = &command_table.rows[decode_u32(&in)];
        size_t count = decode_u32(&in);
        arguments = memory_grow(arguments, &capacity, count, sizeof(*arguments));
        for (size_t i = 0; i < count; i++)
            arguments[i] = decode_bytes(&in);

        if (!(command->flags & COMMAND_PIPELINES))
            batcher_catch_up(&client->worker->batcher);
        command_run(&(struct invocation){client, command, arguments, count});
    }
    free(arguments);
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

    struct exec_reply *exec = client->exec_reply = NEW(struct exec_reply);
    client->transaction = NULL;
    connection_hold(&client->connection);
    reply_array(client_reply(client), transaction->count);
    exec->is_running = true;
    run_queued(client, buffer_slice(&transaction->queued));
    exec->is_running = false;
    transaction_free(client, transaction);

    buffer_append(&exec->immediate, buffer_slice(&client->worker->reply));
    client->worker->reply.size = 0;
    send_if_whole(client);
}
