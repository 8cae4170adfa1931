#include "server/commands/watch.h"

#include "server/commands/store/handler.h"
#include "server/commands/undo.h"
#include "server/store/keys/watch.h"

#define MAX_TOKENS_SIZE MIB
#define TOO_MANY "ERR the watched keys are over the limit of 1 MiB"

/* A client that takes no notice of a failed WATCH must not run its transaction unguarded. A token
 * for no database never holds. */
static void spoil(struct client *client)
{
    watch_forget(client);
    encode_u8(&client->watches, UINT8_MAX);
}

void watch_on_reply(struct client *client, struct slice reply, struct reply out)
{
    struct buffer *watches = &client->watches;
    if (reply.size == 0 || reply.data[0] != '+') {
        spoil(client);
        buffer_append(out.out, reply);
        return;
    }
    slice_take(&reply, 1);
    if (watches->size == 0 || !memmem(watches->data, watches->size, reply.data, reply.size))
        buffer_append(watches, reply);
    if (watches->size <= MAX_TOKENS_SIZE) {
        reply_status(out, "OK");
        return;
    }
    spoil(client);
    reply_error(out, TOO_MANY);
}

/* Those of a client that has gone are left to expire, since its node may be stopping. */
void watch_forget(struct client *client)
{
    if (client->watches.size > 1 && client_is_live(client))
        undo_watches(services_of(client)->store, &client->watches);
    buffer_fini(&client->watches);
}

static bool has_absent_key(const struct store_call *call)
{
    for (size_t i = 1; i < call->count; i++) {
        keyspace_settle(call->keyspace);
        if (!key_exists(call_key(call, i)))
            return true;
    }
    return false;
}

static void give_tokens(struct store_call *call)
{
    size_t size = 0;
    for (size_t i = 1; i < call->count; i++)
        size += WATCH_TOKEN_OVERHEAD + call->arguments[i].size;
    if (size > MAX_TOKENS_SIZE) {
        reply_error(call->reply, TOO_MANY);
        return;
    }
    if (has_absent_key(call) && !call_may_exceed(call, size))
        return;
    buffer_append(call->reply.out, SLICE("+"));
    for (size_t i = 1; i < call->count; i++) {
        keyspace_settle(call->keyspace);
        watch_key(call_key(call, i), call->reply.out);
    }
}

static void watch_command(const struct invocation *invocation)
{
    if (invocation->client->transaction)
        command_fail(invocation, "WATCH inside MULTI is not allowed");
    else
        pipeline_add(invocation);
}

static void unwatch_command(const struct invocation *invocation)
{
    watch_forget(invocation->client);
    command_reply_ok(invocation);
}

// clang-format off
const struct command watch_commands[] = {
    {"watch", -2, watch_command, COMMAND_STORE | COMMAND_WATCHES | COMMAND_UNQUEUED | COMMAND_NO_SCRIPT,
     .store = {.run = give_tokens},
     ON_KEYS(1, -1, "transactions", "key...", "Has EXEC do nothing if any of the keys changes.")},
    {"unwatch", 1, unwatch_command, 0, DOC("transactions", "", "Forgets the watched keys.")},
    {0},
};
// clang-format on
