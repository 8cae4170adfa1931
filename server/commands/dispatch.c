#include "server/commands/handlers.h"
#include "server/commands/transaction.h"
#include "server/worker.h"

/* Why a request is not run. Each spoils a transaction that it is part of. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_UNKNOWN,
    REFUSAL_UNKNOWN_SUBCOMMAND,
    REFUSAL_ARITY,
    REFUSAL_SUBSCRIBED,
    REFUSAL_NAME_SIZE,
    REFUSAL_STRANGER,
    REFUSAL_RIGHT,
};

#define ARITY_ERROR "wrong number of arguments for '%s' command"

bool command_fail(const struct invocation *call, const char *error)
{
    reply_error(client_reply(call->client), "ERR %s", error);
    return false;
}

void command_fail_arity(const struct invocation *call)
{
    reply_error(client_reply(call->client), "ERR " ARITY_ERROR, call->command->name);
}

void command_fail_syntax(const struct invocation *call)
{
    command_fail(call, "syntax error");
}

bool command_integer(const struct invocation *call, size_t index, int64_t *value)
{
    return slice_to_integer(call->arguments[index], value) == 0 ||
           command_fail(call, "value is not an integer or out of range");
}

size_t command_names_end(const struct invocation *call)
{
    struct argument_range names = call->command->names;
    if (names.last < 0)
        return call->count + 1 - (size_t)-names.last;
    return names.first == 0 ? 0 : MIN((size_t)names.last + 1, call->count);
}

/* The one place where a command is held against its user's rights. */
static enum refusal check_names(const struct invocation *call, const struct user *user)
{
    const struct command *command = call->command;
    bool has_whole = user->has_whole[command->right];
    for (size_t i = (size_t)command->names.first; i < command_names_end(call); i++) {
        if (call->arguments[i].size > TOPIC_MAX_NAME_SIZE)
            return REFUSAL_NAME_SIZE;
        if (!has_whole && !gate_allows(user, command->right, command->kind, call->arguments[i]))
            return REFUSAL_RIGHT;
    }
    return !has_whole && command->right == RIGHT_ADMIN ? REFUSAL_RIGHT : REFUSAL_NONE;
}

/* Most clients repeat their last command. If that was a subcommand, its name is not one to type. */
static const struct command *find(const struct client *client, struct slice name)
{
    const struct command *last = client->last_command;
    return last && slice_is_word(name, last->name) && !strchr(last->name, '|') ? last
                                                                               : command_find(name);
}

/* Finds the command, and what is wrong with running it if anything is. */
static enum refusal check(struct invocation *call)
{
    const struct client *client = call->client;
    const struct command *command = find(client, call->arguments[0]);
    if (!command)
        return REFUSAL_UNKNOWN;
    call->command = command;
    if (command->flags & COMMAND_PARENT && call->count > 1) {
        if (!(command = command_find_sub(command, call->arguments[1])))
            return REFUSAL_UNKNOWN_SUBCOMMAND;
        call->command = command;
    }

    if (command->arity > 0 ? call->count != (size_t)command->arity
                           : call->count < (size_t)-command->arity)
        return REFUSAL_ARITY;
    if (!client->identity.user)
        return command->flags & COMMAND_FOR_STRANGERS ? REFUSAL_NONE : REFUSAL_STRANGER;
    if (client->protocol == RESP2 && subscriber_count(&client->subscriber) > 0 &&
        !(command->flags & COMMAND_WHILE_SUBSCRIBED))
        return REFUSAL_SUBSCRIBED;
    return check_names(call, client->identity.user);
}

/* A web page can make a browser send a request here, with commands in its body. */
static bool looks_like_http(const struct invocation *call)
{
    struct slice last = call->arguments[call->count - 1];
    return slice_is_word(call->arguments[0], "post") ||
           slice_is_word(call->arguments[0], "host:") ||
           (call->count == 3 && last.size == strlen("HTTP/1.1") &&
            memcmp(last.data, "HTTP/", 5) == 0);
}

static void refuse_unknown(const struct invocation *call)
{
    if (looks_like_http(call)) {
        client_note_cut(call->client, STAT_CUT_PROTOCOL, "it sent an HTTP request");
        client_finish(call->client);
        return;
    }
    struct buffer shown = {0};
    for (size_t i = 1; i < call->count && shown.size < 128; i++)
        buffer_printf(&shown, "'%.*s' ", (int)MIN(call->arguments[i].size, 128 - shown.size),
                      call->arguments[i].data);
    reply_error(client_reply(call->client), "ERR unknown command '%.*s'%s%.*s",
                SHOWN(call->arguments[0]), call->count > 1 ? ", with args beginning with: " : "",
                (int)shown.size, buffer_slice(&shown).data);
    buffer_fini(&shown);
}

static void refuse_right(const struct invocation *call)
{
    struct client *client = call->client;
    enum right right = call->command->right;
    stats_add(client->worker->stats, STAT_REFUSED_PERMISSION, 1);
    if (right == RIGHT_ADMIN)
        reply_error(client_reply(client),
                    "NOPERM User %s has no permissions to run the '%s' command",
                    client->identity.user->name, call->command->name);
    else
        reply_error(client_reply(client), "NOPERM No permissions to access a %s",
                    right == RIGHT_QUEUE ? "key" : "channel");
}

bool command_check_right(const struct invocation *call, const struct user *user)
{
    if (check_names(call, user) == REFUSAL_NONE)
        return true;
    refuse_right(call);
    return false;
}

static void refuse(const struct invocation *call, enum refusal refusal)
{
    struct client *client = call->client;
    struct reply reply = client_reply(client);
    transaction_spoil(client);

    if (refusal == REFUSAL_UNKNOWN) {
        refuse_unknown(call);
    } else if (refusal == REFUSAL_UNKNOWN_SUBCOMMAND) {
        reply_error(reply, "ERR unknown subcommand '%.*s'. Try %s HELP.", SHOWN(call->arguments[1]),
                    command_capitals(call->command->name).text);
    } else if (refusal == REFUSAL_STRANGER) {
        reply_error(reply, "NOAUTH Authentication required.");
    } else if (refusal == REFUSAL_RIGHT) {
        refuse_right(call);
    } else if (refusal == REFUSAL_NAME_SIZE) {
        stats_add(client->worker->stats, STAT_REFUSED_NAMES, 1);
        reply_error(reply, "ERR a name is over the limit of %zu bytes", TOPIC_MAX_NAME_SIZE);
    } else {
        bool is_exec = call->command->handler == exec_command;
        const char *code = is_exec ? "EXECABORT Transaction discarded because of:" : "ERR";
        if (is_exec)
            transaction_discard(client);
        if (refusal == REFUSAL_ARITY)
            reply_error(reply, "%s " ARITY_ERROR, code, call->command->name);
        else
            reply_error(reply,
                        "%s Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
                        "QUIT / RESET are allowed in this context",
                        code, call->command->name);
    }
}

void command_run(const struct invocation *call)
{
    stats_add(call->client->worker->stats, STAT_COMMANDS, 1);
    call->command->handler(call);
}

/* Returns false if a command with these flags has to wait, for earlier replies or for room. */
static bool admit(struct client *client, unsigned flags)
{
    struct worker *worker = client->worker;
    return (flags & client->lane || client_await_replies(client)) &&
           (!(flags & COMMAND_CALLS) || batcher_admit(&worker->batcher, client)) &&
           (!(flags & COMMAND_ORDERS) || orders_admit(&worker->orders, client));
}

/* Returns false, with nothing done, if its reply would have overtaken earlier ones, or if it
 * waits for a verdict on a password. */
static bool run_in_order(const struct invocation *call)
{
    struct client *client = call->client;
    struct buffer *reply = &client->worker->reply;
    unsigned flags = call->command->flags;
    bool is_behind = client->deferred > 0;
    command_run(call);
    if ((is_behind && reply->size > 0) || client->identity.attempt) {
        reply->size = 0;
        client->lane = 0;
        stats_subtract(client->worker->stats, STAT_COMMANDS, 1);
        return false;
    }
    client->lane = flags & COMMAND_BLOCKS ? 0 : flags & COMMAND_LANES;
    return true;
}

bool command_dispatch(struct client *client, const struct request *request, struct slice *following)
{
    if (request->count == 0)
        return true;
    struct invocation call = {client, NULL, request->arguments, request->count, following};
    enum refusal refusal = check(&call);
    bool runs = !refusal && (!client->transaction || call.command->flags & COMMAND_UNQUEUED);
    if (!admit(client, runs ? call.command->flags : 0))
        return false;

    client->last_command = call.command;
    if (refusal)
        refuse(&call, refusal);
    else if (!runs)
        transaction_queue(&call);
    else if (!run_in_order(&call))
        return false;

    if (client->reply_mode == REPLIES_SKIP_THIS)
        client->reply_mode = REPLIES_ON;
    else if (client->reply_mode == REPLIES_SKIP_NEXT)
        client->reply_mode = REPLIES_SKIP_THIS;
    return true;
}
