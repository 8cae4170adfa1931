/* The commands with which a client checks, resets or ends its own connection. */
#include "server/client/sign_in.h"
#include "server/commands/label.h"
#include "server/commands/transaction.h"

static void ping_command(const struct invocation *invocation)
{
    struct client *client = invocation->client;
    struct reply reply = command_reply(invocation);
    if (invocation->count > 2) {
        command_fail_arity(invocation);
    } else if (client->protocol == RESP2 && pubsub_subscription_count(client) > 0) {
        reply_array(reply, 2);
        reply_string(reply, "pong");
        reply_bulk(reply, invocation->count == 2 ? invocation->arguments[1] : SLICE(""));
    } else if (invocation->count == 2) {
        reply_bulk(reply, invocation->arguments[1]);
    } else {
        reply_status(reply, "PONG");
    }
}

static void echo_command(const struct invocation *invocation)
{
    reply_bulk(command_reply(invocation), invocation->arguments[1]);
}

static void echo_in_script(struct store_call *call)
{
    if (call->count == 1)
        reply_status(call->reply, "PONG");
    else
        reply_bulk(call->reply, call->arguments[1]);
}

static void select_command(const struct invocation *invocation)
{
    struct reply reply = command_reply(invocation);
    int64_t index;
    if (!command_integer(invocation, 1, &index))
        return;
    if (index < INT32_MIN || index > INT32_MAX) {
        reply_error(reply, "ERR value is out of range, value must between %d and %d", INT32_MIN,
                    INT32_MAX);
    } else if (index < 0 || index >= KEY_DATABASE_COUNT) {
        reply_error(reply, "ERR DB index is out of range");
    } else {
        invocation->client->database = (uint8_t)index;
        command_reply_ok(invocation);
    }
}

static void quit_command(const struct invocation *invocation)
{
    pubsub_quit(invocation->services->pubsub, invocation->client);
    command_reply_ok(invocation);
    client_finish(invocation->client);
}

static void reset_command(const struct invocation *invocation)
{
    struct client *client = invocation->client;
    transaction_discard(client);
    pubsub_quit(invocation->services->pubsub, client);
    sign_in_reset(client);
    label_set(&client->name, SLICE(""));
    client->protocol = RESP2;
    client->database = 0;
    if (client->reply_mode == REPLIES_OFF)
        client->reply_mode = REPLIES_ON;
    reply_status(command_reply(invocation), "RESET");
}

// clang-format off
const struct command connection_commands[] = {
    {"ping", -1, ping_command, COMMAND_WHILE_SUBSCRIBED,
     .store = {echo_in_script, .flags = STORE_READS},
     DOC("connection", "[message]", "Replies PONG, or the message.")},
    {"echo", 2, echo_command, 0, .store = {echo_in_script, .flags = STORE_READS},
     DOC("connection", "message", "Replies with the message.")},
    {"select", 2, select_command, COMMAND_STORE_STATE,
     DOC("connection", "index", "Chooses a database. Channels ignore it.")},
    {"quit", -1, quit_command, COMMAND_WHILE_SUBSCRIBED | COMMAND_UNQUEUED | COMMAND_NO_AUTH,
     DOC("connection", "", "Closes the connection.")},
    {"reset", 1, reset_command, COMMAND_WHILE_SUBSCRIBED | COMMAND_UNQUEUED | COMMAND_NO_AUTH,
     DOC("connection", "", "Makes the connection as new.")},
    {0},
};
// clang-format on
