#include "server/commands/dispatch.h"

#include "server/commands/command_stats.h"
#include "server/commands/held_jobs.h"
#include "server/commands/pipeline.h"
#include "server/commands/timing.h"
#include "server/commands/transaction.h"

/* A pipeline waits once so much is ready behind a pending reply. */
#define MAX_QUEUED_REPLY_MEMORY (4 * MIB)

/* Why a request is not run. Each spoils a transaction that it is part of. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_UNKNOWN,
    REFUSAL_UNKNOWN_SUBCOMMAND,
    REFUSAL_ARITY,
    REFUSAL_SUBSCRIBED,
    REFUSAL_NAME_SIZE,
    REFUSAL_NO_AUTH,
    REFUSAL_RIGHT,
};

_Static_assert(KEY_MAX_NAME_SIZE == 4096 && TOPIC_MAX_NAME_SIZE == 4096, "one check serves both");

const struct store_command *dispatch_find_for_store(const void *table,
                                                    const struct slice *arguments, size_t count)
{
    const struct command *command = command_table_resolve(table, arguments, count);
    struct invocation invocation = {.command = command, .arguments = arguments, .count = count};
    return command && command->store.run && command_fits_arity(command, count) &&
                   command_names_fit(&invocation)
               ? &command->store
               : NULL;
}

static enum refusal check_names(const struct invocation *invocation)
{
    if (!command_names_fit(invocation))
        return REFUSAL_NAME_SIZE;
    return rights_allow_command(invocation, invocation->client->identity.user) ? REFUSAL_NONE
                                                                               : REFUSAL_RIGHT;
}

/* Finds the command, and what is wrong with running it if anything is. */
static enum refusal check(struct invocation *invocation)
{
    const struct client *client = invocation->client;
    const struct command_table *table = invocation->services->commands;
    const struct command *command = command_table_find(table, NULL, invocation->arguments[0]);
    if (!command)
        return REFUSAL_UNKNOWN;
    invocation->command = command;
    if (command->flags & COMMAND_PARENT && invocation->count > 1) {
        if (!(command = command_table_find(table, command, invocation->arguments[1])))
            return REFUSAL_UNKNOWN_SUBCOMMAND;
        invocation->command = command;
    }

    if (!command_fits_arity(command, invocation->count))
        return REFUSAL_ARITY;
    if (!client->identity.user)
        return command->flags & COMMAND_NO_AUTH ? REFUSAL_NONE : REFUSAL_NO_AUTH;
    if (client->protocol == RESP2 && pubsub_subscription_count(client) > 0 &&
        !(command->flags & COMMAND_WHILE_SUBSCRIBED))
        return REFUSAL_SUBSCRIBED;
    return check_names(invocation);
}

/* A web page can make a browser send a request here, with commands in its body. */
static bool looks_like_http(const struct invocation *invocation)
{
    struct slice last = invocation->arguments[invocation->count - 1];
    return slice_is_word(invocation->arguments[0], "post") ||
           slice_is_word(invocation->arguments[0], "host:") ||
           (invocation->count == 3 && last.size == strlen("HTTP/1.1") &&
            memcmp(last.data, "HTTP/", 5) == 0);
}

static void refuse_unknown(const struct invocation *invocation)
{
    struct buffer shown = {0};
    for (size_t i = 1; i < invocation->count && shown.size < 128; i++)
        buffer_printf(&shown, "'%.*s' ", (int)MIN(invocation->arguments[i].size, 128 - shown.size),
                      invocation->arguments[i].data);
    reply_error(command_reply(invocation), "ERR unknown command '%.*s'%s%.*s",
                SHOWN(invocation->arguments[0]),
                invocation->count > 1 ? ", with args beginning with: " : "", (int)shown.size,
                buffer_slice(&shown).data);
    buffer_fini(&shown);
}

static void refuse(const struct invocation *invocation, enum refusal refusal)
{
    struct client *client = invocation->client;
    const struct command *command = invocation->command;
    struct reply reply = command_reply(invocation);
    transaction_spoil(client);
    if (refusal != REFUSAL_UNKNOWN && refusal != REFUSAL_UNKNOWN_SUBCOMMAND)
        command_stats_add_rejected(invocation->services->node->command_stats,
                                   invocation->services->worker_index, command);

    if ((refusal == REFUSAL_UNKNOWN || refusal == REFUSAL_ARITY) && looks_like_http(invocation)) {
        client_log_cut(client, STAT_CUT_PROTOCOL, "it sent an HTTP request");
        client_finish(client);
    } else if (refusal == REFUSAL_UNKNOWN) {
        refuse_unknown(invocation);
    } else if (refusal == REFUSAL_UNKNOWN_SUBCOMMAND) {
        reply_error(reply, "ERR unknown subcommand '%.*s'. Try %s HELP.",
                    SHOWN(invocation->arguments[1]), command_capitals(command->name).text);
    } else if (refusal == REFUSAL_NO_AUTH) {
        reply_error(reply, "NOAUTH Authentication required.");
    } else if (refusal == REFUSAL_RIGHT) {
        rights_refuse(invocation);
    } else if (refusal == REFUSAL_NAME_SIZE) {
        client_count(client, STAT_REFUSED_NAMES, 1);
        reply_error(reply, "ERR a name is over the limit of %zu bytes", TOPIC_MAX_NAME_SIZE);
    } else {
        bool ends_multi = command->flags & COMMAND_ENDS_MULTI;
        const char *code = ends_multi ? "EXECABORT Transaction discarded because of:" : "ERR";
        if (ends_multi)
            transaction_discard(client);
        if (refusal == REFUSAL_ARITY)
            reply_error(reply, "%s " COMMAND_ARITY_ERROR, code, command->name);
        else
            reply_error(reply,
                        "%s Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
                        "QUIT / RESET are allowed in this context",
                        code, command->name);
    }
}

void dispatch_run(const struct invocation *invocation)
{
    client_count_commands(invocation->client, 1);
    timing_run(invocation);
}

/* A command must see the effects of those before it. So it starts while they are pending only if
 * it goes the same way as they did, behind them. */
static bool may_follow_pending(const struct client *client, unsigned flags, unsigned last)
{
    if (client->replies.memory >= MAX_QUEUED_REPLY_MEMORY)
        return false;
    if (flags & last & COMMAND_SUBSCRIBES)
        return client->resumable && resumable_may_subscribe(client);
    return flags & last & (COMMAND_PIPELINES | COMMAND_UNSUBSCRIBES);
}

/* Returns false if a command with these flags has to wait, for earlier ones or for room. */
static bool admit(const struct invocation *invocation, unsigned flags)
{
    struct client *client = invocation->client;
    const struct services *services = invocation->services;
    unsigned last = client->last_command ? client->last_command->flags : 0;
    if (client->pipeline)
        return flags != 0 && pipeline_admits(invocation) &&
               store_worker_admit(services->store, client);
    /* What has left the store exists nowhere else, so the client must not be cut for its size. */
    if (last & (COMMAND_STORE | COMMAND_ENDS_MULTI) && !connection_has_room(&client->connection))
        return connection_await_room(&client->connection);
    if (client->replies.pending > 0 && !may_follow_pending(client, flags, last)) {
        /* On a lone worker this completes them on the spot. */
        batcher_flush(services->batcher);
        if (client->replies.pending > 0 || !client_is_live(client))
            return false;
    }
    return (!(flags & COMMAND_CALLS) ||
            batcher_admit(services->batcher, client,
                          flags & COMMAND_LISTS || transaction_has_listing(client))) &&
           (!(flags & COMMAND_STORE) || store_worker_admit(services->store, client));
}

static bool on_request(struct client *client, struct slice *following)
{
    const struct request *request = &client->set->request;
    const struct services *services = services_of(client);
    if (request->count == 0)
        return true;
    struct invocation invocation = {.client = client,
                                    .services = services,
                                    .arguments = request->arguments,
                                    .count = request->count,
                                    .following = following};
    enum refusal refusal = check(&invocation);
    bool runs = !refusal && (!client->transaction || invocation.command->flags & COMMAND_UNQUEUED);
    if (!admit(&invocation, runs ? invocation.command->flags : 0))
        return false;

    client->last_command = invocation.command;
    if (refusal)
        refuse(&invocation, refusal);
    else if (client->pipeline && !(invocation.command->flags & COMMAND_STORE))
        pipeline_add(&invocation);
    else if (runs)
        dispatch_run(&invocation);
    else
        transaction_queue(&invocation);
    replies_commit(client);

    if (client->reply_mode == REPLIES_SKIP_THIS)
        client->reply_mode = REPLIES_ON;
    else if (client->reply_mode == REPLIES_SKIP_NEXT)
        client->reply_mode = REPLIES_SKIP_THIS;
    if (batcher_is_full(services->batcher))
        batcher_flush(services->batcher);
    return true;
}

bool dispatch_expect_repeats(const struct invocation *invocation, struct resp_repeats *repeats)
{
    if (command_is_in_exec(invocation) || invocation->following->size == 0 ||
        invocation->client->reply_mode != REPLIES_ON)
        return false;
    /* In so few bytes no name is too long, and nothing has to wait for memory. */
    const struct client_set *set = invocation->client->set;
    resp_repeats_init(repeats, &set->request, &set->limits, TOPIC_MAX_NAME_SIZE);
    return true;
}

static void on_leave(struct client *client)
{
    pubsub_leave(services_of(client)->pubsub, client);
    pipeline_on_leave(client);
}

static void on_free(struct client *client)
{
    /* A transaction may have subscribed after the connection closed. */
    pubsub_leave(services_of(client)->pubsub, client);
    if (client->resumable)
        resumable_free(client);
    transaction_discard(client);
    held_jobs_end(client);
}

const struct client_handlers dispatch_handlers = {on_request, pipeline_on_leave, pipeline_on_room,
                                                  on_leave, on_free};
