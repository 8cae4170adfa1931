/* The small commands that ask about the node. */
#include "common/clock.h"
#include "server/commands/handlers.h"
#include "server/node.h"

struct config_search {
    const struct invocation *call;
    struct reply found;
    size_t count;
};

static void add_if_asked_for(void *context, const char *name, struct slice value)
{
    struct config_search *search = context;
    for (size_t i = 2; i < search->call->count; i++) {
        if (command_matches_name(search->call->arguments[i], name)) {
            reply_string(search->found, name);
            reply_bulk(search->found, value);
            search->count++;
            return;
        }
    }
}

void config_get_command(const struct invocation *call)
{
    struct reply reply = client_reply(call->client);
    struct buffer pairs = {0};
    struct config_search search = {.call = call, .found = {&pairs, reply.protocol}};
    settings_visit(call->client->worker->node->settings, add_if_asked_for, &search);
    reply_map(reply, search.count);
    buffer_append(reply.out, buffer_slice(&pairs));
    buffer_fini(&pairs);
}

void role_command(const struct invocation *call)
{
    struct reply reply = client_reply(call->client);
    reply_array(reply, 3);
    reply_string(reply, "master");
    reply_integer(reply, 0);
    reply_array(reply, 0);
}

void time_command(const struct invocation *call)
{
    struct reply reply = client_reply(call->client);
    uint64_t now_us = clock_wall_us();
    reply_array(reply, 2);
    reply_decimal(reply, now_us / SECOND_US);
    reply_decimal(reply, now_us % SECOND_US);
}
