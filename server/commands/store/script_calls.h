/* Runs a script in the store, and the commands that it calls. */
#pragma once

#include "server/commands/store/handler.h"
#include "server/script/interpreter.h"

/* The script is compiled. Its keys start at the fourth argument, and its own arguments follow. */
void script_run_in_store(struct store_call *call, const struct script_digest *digest,
                         size_t key_count);
