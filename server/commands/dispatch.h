/* How a request gets from the parser to its handler. */
#pragma once

#include "server/commands/rights.h"
#include "server/resp/repeat.h"

/* For a client_set whose context is a struct services. */
extern const struct client_handlers dispatch_handlers;

/* For server_options, with a struct command_table. */
const struct store_command *dispatch_find_for_store(const void *table,
                                                    const struct slice *arguments, size_t count);

/* Runs a command that has been checked. */
void dispatch_run(const struct invocation *invocation);

/* For a handler that can serve a pipeline in one run. Returns whether there may be repeats. */
bool dispatch_expect_repeats(const struct invocation *invocation, struct resp_repeats *repeats);

/* If the next request is the same command and passes its checks, makes it the invocation's, and
 * returns the bytes that its arguments came as. Otherwise it returns no bytes, and the invocation's
 * arguments are no longer valid. */
static inline struct slice dispatch_take_repeat(const struct invocation *invocation,
                                                const struct resp_repeats *repeats)
{
    struct slice bytes = resp_parse_repeat(repeats, *invocation->following);
    if (bytes.size == 0 || !rights_allow_command(invocation, invocation->client->identity.user))
        return SLICE("");
    slice_take(invocation->following, repeats->opening_size + bytes.size);
    return bytes;
}
