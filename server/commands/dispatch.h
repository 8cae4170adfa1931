/* How a request gets from the parser to its handler. */
#pragma once

#include "server/commands/command.h"

/* For a client_set whose context is a struct services. */
extern const struct client_handlers dispatch_handlers;

/* Runs a command that has been checked. */
void dispatch_run(const struct invocation *invocation);

/* For a handler that can serve a pipeline in one run: if the next request is the same command with
 * as many arguments, and passes its checks, makes it the invocation's. Otherwise it returns false,
 * and the invocation's arguments are no longer valid. */
bool dispatch_take_repeat(struct invocation *invocation);
