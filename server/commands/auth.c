/* AUTH, HELLO and ACL: the commands with which a client signs in. */
#include <errno.h>

#include "common/memory.h"
#include "server/client/sign_in.h"
#include "server/commands/catalog.h"
#include "server/commands/label.h"
#include "server/commands/rights.h"

struct hello {
    enum protocol protocol;
    const struct slice *credentials; /* the user, then the password */
    const struct slice *name;
};

/* An AUTH or a HELLO whose password is being verified. */
struct pending_auth {
    struct pending_reply *reply;
    bool is_hello;
    enum protocol protocol;
    bool has_name;
    struct buffer name;
};

static bool parse_hello(const struct invocation *invocation, struct hello *hello)
{
    struct reply reply = command_reply(invocation);
    int64_t version = invocation->client->protocol == RESP3 ? 3 : 2;
    if (invocation->count > 1 && slice_to_integer(invocation->arguments[1], &version) < 0) {
        reply_error(reply, "ERR Protocol version is not an integer or out of range");
        return false;
    }
    if (version != 2 && version != 3) {
        reply_error(reply, "NOPROTO unsupported protocol version");
        return false;
    }
    *hello = (struct hello){.protocol = version == 3 ? RESP3 : RESP2};

    for (size_t i = 2; i < invocation->count; i++) {
        if (slice_is_word(invocation->arguments[i], "auth") && i + 2 < invocation->count) {
            hello->credentials = &invocation->arguments[i + 1];
            i += 2;
        } else if (slice_is_word(invocation->arguments[i], "setname") &&
                   i + 1 < invocation->count) {
            hello->name = &invocation->arguments[++i];
            if (!label_check_name(invocation, *hello->name))
                return false;
        } else {
            reply_error(reply, "ERR Syntax error in HELLO option '%.*s'",
                        SHOWN(invocation->arguments[i]));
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

static void reply_hello(struct reply reply, const struct client *client)
{
    reply.protocol = client->protocol;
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

static void greet(struct reply reply, struct client *client, enum protocol protocol,
                  const struct slice *name)
{
    if (name)
        label_set(&client->name, *name);
    client->protocol = protocol;
    reply_hello(reply, client);
}

static void on_verdict(void *context, int result, struct user *user)
{
    struct pending_auth *auth = context;
    struct client *client = auth->reply->client;
    struct reply reply = replies_begin(auth->reply);
    if (result == -EACCES) {
        reply_error(reply, "WRONGPASS invalid username-password pair or user is disabled.");
    } else if (result == 0 && !rights_allow_subscriptions(client, user)) {
        reply_error(
            reply,
            "NOPERM No permissions to access a channel that this connection is subscribed to");
    } else if (result == 0) {
        struct slice name = buffer_slice(&auth->name);
        sign_in_set_user(client, user_ref(user));
        if (auth->is_hello)
            greet(reply, client, auth->protocol, auth->has_name ? &name : NULL);
        else
            reply_status(reply, "OK");
    }
    replies_complete(auth->reply);
    buffer_fini(&auth->name);
    free(auth);
}

/* `hello` is NULL for AUTH. */
static void sign_in(const struct invocation *invocation, struct slice user, struct slice password,
                    const struct hello *hello)
{
    /* EXEC cannot wait for a verdict, and would be a way to make many guesses at once. */
    if (command_is_in_exec(invocation)) {
        command_fail(invocation, "AUTH inside MULTI is not allowed");
        return;
    }
    struct pending_auth *auth = NEW(struct pending_auth);
    auth->reply = replies_defer(invocation->client);
    if (hello) {
        auth->is_hello = true;
        auth->protocol = hello->protocol;
        auth->has_name = hello->name != NULL;
        buffer_append(&auth->name, hello->name ? *hello->name : SLICE(""));
    }
    sign_in_start(invocation->client, user, password, on_verdict, auth);
}

static void hello_command(const struct invocation *invocation)
{
    struct hello hello;
    if (!parse_hello(invocation, &hello))
        return;
    if (hello.credentials)
        sign_in(invocation, hello.credentials[0], hello.credentials[1], &hello);
    else if (invocation->client->identity.user)
        greet(command_reply(invocation), invocation->client, hello.protocol, hello.name);
    else
        reply_error(command_reply(invocation),
                    "NOAUTH HELLO must be called with the client already authenticated, otherwise "
                    "the HELLO <proto> AUTH <user> <pass> option can be used to authenticate the "
                    "client and select the RESP protocol version at the same time");
}

static bool has_anonymous_user(const struct client *client)
{
    struct user *anonymous = access_anonymous(client->set->access);
    bool exists = anonymous != NULL;
    user_unref(anonymous);
    return exists;
}

static void auth_command(const struct invocation *invocation)
{
    const struct slice *words = invocation->arguments;
    if (invocation->count > 3)
        command_fail_syntax(invocation);
    else if (invocation->count == 3)
        sign_in(invocation, words[1], words[2], NULL);
    else if (!has_anonymous_user(invocation->client))
        sign_in(invocation, SLICE(USER_DEFAULT_NAME), words[1], NULL);
    else
        command_fail(invocation,
                     "AUTH <password> called without any password configured for the default "
                     "user. Are you sure your configuration is correct?");
}

static void acl_whoami_command(const struct invocation *invocation)
{
    reply_string(command_reply(invocation), invocation->client->identity.user->name);
}

// clang-format off
const struct command auth_commands[] = {
    {"hello", -1, hello_command, COMMAND_NO_AUTH,
     DOC("connection", "[protover] [AUTH username password] [SETNAME name]",
         "Chooses RESP2 or RESP3.")},
    {"auth", -2, auth_command, COMMAND_NO_AUTH,
     DOC("connection", "[username] password", "Signs in.")},
    {"acl", -2, NULL, COMMAND_PARENT, DOC("server", "", "Asks about users.")},
    {"acl|whoami", 2, acl_whoami_command, 0, DOC("server", "", "Gives the connection's user.")},
    {"acl|help", 2, catalog_help_command, COMMAND_REPORTS, DOC("server", "", CATALOG_HELP_SUMMARY)},
    {0},
};
// clang-format on
