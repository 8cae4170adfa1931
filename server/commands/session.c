/* The commands with which a client sets up or checks its own connection. */
#include <errno.h>

#include "common/memory.h"
#include "server/commands/handlers.h"
#include "server/commands/transaction.h"
#include "server/node.h"
#include "server/queue/store/lists.h"

#define MAX_LABEL_SIZE KIB
/* Libraries set labels as they connect, so the usual ones are never refused. */
#define SHORT_LABEL_SIZE 128

static void reply_ok(const struct invocation *call)
{
    reply_status(client_reply(call->client), "OK");
}

/* Labels are shown bare in CLIENT LIST, so they may hold only what cannot be misread there.
 * `subject` begins the error. */
static bool check_label(struct client *client, struct slice subject, struct slice label)
{
    if (label.size > MAX_LABEL_SIZE) {
        stats_add(client->worker->stats, STAT_REFUSED_NAMES, 1);
        reply_error(client_reply(client), "ERR %.*s cannot be over %zu bytes", SHOWN(subject),
                    MAX_LABEL_SIZE);
        return false;
    }
    for (size_t i = 0; i < label.size; i++) {
        if (label.data[i] < '!' || label.data[i] > '~') {
            reply_error(client_reply(client),
                        "ERR %.*s cannot contain spaces, newlines or special characters.",
                        SHOWN(subject));
            return false;
        }
    }
    return label.size <= SHORT_LABEL_SIZE ||
           client_admit_names(client, label.size, STAT_REFUSED_NAMES);
}

static bool check_name(struct client *client, struct slice name)
{
    return check_label(client, SLICE("Client names"), name);
}

static void set_label(char **field, struct slice label)
{
    free(*field);
    *field = label.size > 0 ? slice_to_string(label) : NULL;
}

/* Returns false once it has replied with an error, or if the command has to be run again. */
static bool sign_in(struct client *client, struct slice user, struct slice password)
{
    struct reply reply = client_reply(client);
    /* EXEC cannot wait for a verdict, and would be a way to make many guesses at once. */
    if (transaction_is_running(client)) {
        reply_error(reply, "ERR AUTH inside MULTI is not allowed");
        return false;
    }
    int result = gate_sign_in(client, user, password);
    if (result == -EACCES)
        reply_error(reply, "WRONGPASS invalid username-password pair or user is disabled.");
    else if (result == -EPERM)
        reply_error(
            reply,
            "NOPERM No permissions to access a channel that this connection is subscribed to");
    return result == 0;
}

static bool has_anonymous_user(const struct client *client)
{
    struct user *anonymous = access_anonymous(client->worker->node->access);
    bool exists = anonymous != NULL;
    user_unref(anonymous);
    return exists;
}

void auth_command(const struct invocation *call)
{
    struct slice user = call->count == 2 ? SLICE(USER_DEFAULT_NAME) : call->arguments[1];
    if (call->count > 3)
        command_fail_syntax(call);
    else if (call->count == 2 && !call->client->identity.attempt &&
             has_anonymous_user(call->client))
        reply_error(client_reply(call->client),
                    "ERR AUTH <password> called without any password configured for the default "
                    "user. Are you sure your configuration is correct?");
    else if (sign_in(call->client, user, call->arguments[call->count - 1]))
        reply_ok(call);
}

void acl_whoami_command(const struct invocation *call)
{
    reply_string(client_reply(call->client), call->client->identity.user->name);
}

struct hello {
    enum protocol protocol;
    const struct slice *credentials; /* the user, then the password */
    const struct slice *name;
};

static bool parse_hello(const struct invocation *call, struct hello *hello)
{
    struct reply reply = client_reply(call->client);
    int64_t version = call->client->protocol == RESP3 ? 3 : 2;
    if (call->count > 1 && slice_to_integer(call->arguments[1], &version) < 0) {
        reply_error(reply, "ERR Protocol version is not an integer or out of range");
        return false;
    }
    if (version != 2 && version != 3) {
        reply_error(reply, "NOPROTO unsupported protocol version");
        return false;
    }
    *hello = (struct hello){.protocol = version == 3 ? RESP3 : RESP2};

    for (size_t i = 2; i < call->count; i++) {
        if (slice_is_word(call->arguments[i], "auth") && i + 2 < call->count) {
            hello->credentials = &call->arguments[i + 1];
            i += 2;
        } else if (slice_is_word(call->arguments[i], "setname") && i + 1 < call->count) {
            hello->name = &call->arguments[++i];
            if (!check_name(call->client, *hello->name))
                return false;
        } else {
            reply_error(reply, "ERR Syntax error in HELLO option '%.*s'",
                        SHOWN(call->arguments[i]));
            return false;
        }
    }
    return true;
}

static void reply_field(struct reply reply, const char *name, const char *value)
{
    reply_string(reply, name);
    reply_string(reply, value);
}

void hello_command(const struct invocation *call)
{
    struct client *client = call->client;
    struct hello hello;
    if (!parse_hello(call, &hello) ||
        (hello.credentials && !sign_in(client, hello.credentials[0], hello.credentials[1])))
        return;
    if (!client->identity.user) {
        reply_error(client_reply(client),
                    "NOAUTH HELLO must be called with the client already authenticated, otherwise "
                    "the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the "
                    "client and select the RESP protocol version at the same time");
        return;
    }
    if (hello.name)
        set_label(&client->name, *hello.name);
    client->protocol = hello.protocol;

    struct reply reply = client_reply(client);
    reply_map(reply, 7);
    reply_field(reply, "server", "redis");
    reply_field(reply, "version", REDIS_VERSION);
    reply_string(reply, "proto");
    reply_integer(reply, client->protocol == RESP3 ? 3 : 2);
    reply_string(reply, "id");
    reply_integer(reply, (int64_t)client->id);
    reply_field(reply, "mode", "standalone");
    reply_field(reply, "role", "master");
    reply_string(reply, "modules");
    reply_array(reply, 0);
}

void ping_command(const struct invocation *call)
{
    struct client *client = call->client;
    struct reply reply = client_reply(client);
    if (call->count > 2) {
        command_fail_arity(call);
    } else if (client->protocol == RESP2 && subscriber_count(&client->subscriber) > 0) {
        reply_array(reply, 2);
        reply_string(reply, "pong");
        reply_bulk(reply, call->count == 2 ? call->arguments[1] : SLICE(""));
    } else if (call->count == 2) {
        reply_bulk(reply, call->arguments[1]);
    } else {
        reply_status(reply, "PONG");
    }
}

void echo_command(const struct invocation *call)
{
    reply_bulk(client_reply(call->client), call->arguments[1]);
}

void select_command(const struct invocation *call)
{
    struct reply reply = client_reply(call->client);
    int64_t index;
    if (!command_integer(call, 1, &index))
        return;
    if (index < INT32_MIN || index > INT32_MAX) {
        reply_error(reply, "ERR value is out of range, value must between %d and %d", INT32_MIN,
                    INT32_MAX);
    } else if (index < 0 || index >= LISTS_DATABASE_COUNT) {
        reply_error(reply, "ERR DB index is out of range");
    } else {
        call->client->database = (uint8_t)index;
        reply_ok(call);
    }
}

void quit_command(const struct invocation *call)
{
    reply_ok(call);
    client_finish(call->client);
}

void reset_command(const struct invocation *call)
{
    struct client *client = call->client;
    transaction_discard(client);
    registry_unsubscribe_all(&client->worker->registry, &client->subscriber);
    gate_sign_out(client);
    set_label(&client->name, SLICE(""));
    client->protocol = RESP2;
    client->database = 0;
    if (client->reply_mode == REPLIES_OFF)
        client->reply_mode = REPLIES_ON;
    reply_status(client_reply(client), "RESET");
}

void client_id_command(const struct invocation *call)
{
    reply_integer(client_reply(call->client), (int64_t)call->client->id);
}

void client_setname_command(const struct invocation *call)
{
    if (!check_name(call->client, call->arguments[2]))
        return;
    set_label(&call->client->name, call->arguments[2]);
    reply_ok(call);
}

void client_getname_command(const struct invocation *call)
{
    if (call->client->name)
        reply_string(client_reply(call->client), call->client->name);
    else
        reply_null(client_reply(call->client));
}

void client_setinfo_command(const struct invocation *call)
{
    struct client *client = call->client;
    struct slice option = call->arguments[2];
    bool is_name = slice_is_word(option, "lib-name");
    if (!is_name && !slice_is_word(option, "lib-ver")) {
        reply_error(client_reply(client), "ERR Unrecognized option '%.*s'", SHOWN(option));
    } else if (check_label(client, option, call->arguments[3])) {
        set_label(is_name ? &client->library_name : &client->library_version, call->arguments[3]);
        reply_ok(call);
    }
}

void client_reply_command(const struct invocation *call)
{
    struct client *client = call->client;
    struct slice mode = call->arguments[2];
    if (slice_is_word(mode, "on")) {
        client->reply_mode = REPLIES_ON;
        reply_ok(call);
    } else if (slice_is_word(mode, "off")) {
        client->reply_mode = REPLIES_OFF;
    } else if (!slice_is_word(mode, "skip")) {
        command_fail_syntax(call);
    } else if (client->reply_mode != REPLIES_OFF) {
        client->reply_mode = REPLIES_SKIP_NEXT;
    }
}
