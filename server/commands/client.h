/* CLIENT and its subcommands. LIST and KILL are calls on this node's workers. */
#pragma once

#include "server/commands/command.h"

void client_add_functions(struct function_table *table, struct client_set *clients);
