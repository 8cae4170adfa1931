/* Times each command from its start to its reply, for INFO commandstats and the slow log. A read
 * that may block is only counted. A run of the same command in a pipeline is timed as one. */
#pragma once

#include "server/commands/command.h"

/* Calls the command's handler. */
void timing_run(const struct invocation *invocation);
