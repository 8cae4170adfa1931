#include "server/client/input.h"

#include <errno.h>

#include "common/clock.h"
#include "common/quote.h"
#include "server/client/replies.h"
#include "server/client/sign_in.h"
#include "server/net/proxy_header.h"

/* How long one client's commands may keep the others waiting. The command under way is finished. */
#define TURN_US (2 * MILLISECOND_US)

/* Returns false if it has to wait first. A sign-in that is under way may yet raise the limits. */
static bool refuse(struct client *client, ssize_t error, const char *cause)
{
    if (client->replies.pending > 0)
        return false;
    reply_error(replies_unmuted(client), "ERR Protocol error: %s", cause);
    replies_commit(client);
    client_log_cut(client, error == -E2BIG ? STAT_CUT_OVERSIZE : STAT_CUT_PROTOCOL,
                   quote(slice_of(cause)).text);
    client_finish(client);
    return true;
}

/* Returns false if it has to wait. A large request does so until there is memory for its copies. */
static bool run(struct client *client, size_t size, struct slice *following)
{
    struct client_set *set = client->set;
    size +=
        set->request.count * BUDGET_ITEM_SIZE + (client->transaction ? client->command_memory : 0);
    if (size < BUDGET_SMALL_SIZE)
        return set->handlers->on_request(client, following);

    size_t admitted = budget_admit(set->net.budget, size);
    if (admitted == 0)
        return client_pause(client, &set->memory_waiters);
    bool has_run = set->handlers->on_request(client, following);
    budget_release(set->net.budget, admitted);
    return has_run;
}

/* As a command it would get a reply that the client has not asked for, and the log no cause. */
static void refuse_proxy_header(struct client *client, struct slice input)
{
    bool is_first_input = client->connection.read_bytes == input.size;
    if (is_first_input && proxy_header_parse(input, &(union socket_address){0}) > 0)
        refuse(client, -EPROTO, "it sent a PROXY header, but is not in trusted-proxies");
}

size_t input_run(struct client *client, struct slice input)
{
    struct client_set *set = client->set;
    struct slice rest = input;
    uint64_t turn_ends_us = clock_coarse_us() + TURN_US;

    client->is_running = true;
    refuse_proxy_header(client, input);
    while (client_is_live(client)) {
        bool is_unauthenticated = !client->identity.user;
        ssize_t size = resp_parse(&set->request, &client->progress, rest,
                                  is_unauthenticated ? &sign_in_limits : &set->limits);
        if (size == 0)
            break;
        struct slice following = rest;
        slice_take(&following, (size_t)MAX(size, 0));
        if (size < 0 ? !refuse(client, size, set->request.error)
                     : !run(client, (size_t)size, &following)) {
            connection_pause(&client->connection);
            break;
        }
        rest = following;
        if (is_unauthenticated && !client->identity.user)
            sign_in_limit_backlog(client);
        if (rest.size > 0 && clock_coarse_us() > turn_ends_us) {
            connection_pause(&client->connection);
            connection_resume(&client->connection);
            break;
        }
    }
    client->is_running = false;
    client_count_memory(client);
    if (client->is_finishing)
        client_proceed(client);
    return input.size - rest.size;
}
