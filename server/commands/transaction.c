#include "server/commands/transaction.h"

#include "common/memory.h"
#include "server/commands/exec.h"
#include "server/commands/watch.h"

/* EXEC cannot give way to other clients, so these bound its time, as its size does. Its listings
 * share one result, and each of their replies searches all of it. A report takes a hundred times as
 * long as most commands, and may take that long for each of its arguments. */
#define MAX_LISTINGS 32
#define MAX_REPORT_WORDS 2048

struct transaction {
    struct buffer queued;
    size_t count;
    unsigned flags; /* that any of the commands has */
    size_t listings;
    size_t report_words;
    bool is_spoiled;
};

void transaction_spoil(struct client *client)
{
    if (client->transaction)
        client->transaction->is_spoiled = true;
}

void transaction_discard(struct client *client)
{
    watch_forget(client);
    if (!client->transaction)
        return;
    buffer_fini(&client->transaction->queued);
    free(client->transaction);
    client->transaction = NULL;
    client->command_memory = 0;
}

int64_t transaction_count(const struct client *client)
{
    return client->transaction ? (int64_t)client->transaction->count : -1;
}

bool transaction_has_listing(const struct client *client)
{
    return client->transaction && client->transaction->listings > 0;
}

static void refuse_excess(struct client *client, size_t limit, const char *unit)
{
    client_count(client, STAT_REFUSED_TRANSACTIONS, 1);
    reply_error(replies_now(client), "ERR the transaction is over the limit of %zu %s", limit,
                unit);
    transaction_spoil(client);
}

void transaction_queue(const struct invocation *invocation)
{
    struct client *client = invocation->client;
    struct transaction *transaction = client->transaction;
    const struct command *command = invocation->command;
    exec_add_command(&transaction->queued, invocation);
    transaction->count++;
    transaction->flags |= command->flags;

    size_t limit = client->set->limits.max_request_size;
    if (transaction->queued.size > limit)
        refuse_excess(client, limit, "bytes");
    else if (transaction->count > client->set->limits.max_arguments)
        refuse_excess(client, client->set->limits.max_arguments, "commands");
    else if (command->flags & COMMAND_REPORTS &&
             (transaction->report_words += invocation->count) > MAX_REPORT_WORDS)
        refuse_excess(client, MAX_REPORT_WORDS, "words in INFO, COMMAND and the like");
    else if (command->flags & COMMAND_LISTS && ++transaction->listings > MAX_LISTINGS)
        refuse_excess(client, MAX_LISTINGS, "listings");
    else
        reply_status(command_reply(invocation), "QUEUED");
    if (transaction->is_spoiled)
        buffer_fini(&transaction->queued);
    client->command_memory = transaction->is_spoiled
                                 ? 0
                                 : transaction->queued.size + transaction->count * BUDGET_ITEM_SIZE;
}

static void multi_command(const struct invocation *invocation)
{
    if (invocation->client->transaction) {
        command_fail(invocation, "MULTI calls can not be nested");
        return;
    }
    invocation->client->transaction = NEW(struct transaction);
    command_reply_ok(invocation);
}

static void discard_command(const struct invocation *invocation)
{
    if (!invocation->client->transaction) {
        command_fail(invocation, "DISCARD without MULTI");
        return;
    }
    transaction_discard(invocation->client);
    command_reply_ok(invocation);
}

static void exec_command(const struct invocation *invocation)
{
    struct client *client = invocation->client;
    struct transaction *transaction = client->transaction;
    if (!transaction) {
        command_fail(invocation, "EXEC without MULTI");
    } else if (transaction->is_spoiled) {
        reply_error(command_reply(invocation),
                    "EXECABORT Transaction discarded because of previous errors.");
        transaction_discard(client);
    } else {
        client->transaction = NULL;
        exec_start(client, &transaction->queued, transaction->count, transaction->flags);
        free(transaction);
    }
}

// clang-format off
const struct command transaction_commands[] = {
    {"multi", 1, multi_command, COMMAND_UNQUEUED, DOC("transactions", "", "Starts a transaction.")},
    {"exec", 1, exec_command, COMMAND_UNQUEUED | COMMAND_ENDS_MULTI | COMMAND_CALLS,
     DOC("transactions", "", "Runs the queued commands.")},
    {"discard", 1, discard_command, COMMAND_UNQUEUED,
     DOC("transactions", "", "Drops the queued commands.")},
    {0},
};
// clang-format on
