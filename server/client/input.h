/* Turns a client's bytes into requests for the set's handlers, for one turn of the loop. */
#pragma once

#include "server/client/client.h"

/* Returns how much of `input` it has used. */
size_t input_run(struct client *client, struct slice input);
