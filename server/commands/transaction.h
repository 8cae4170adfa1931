/* MULTI, and the commands that a client queues until EXEC. */
#pragma once

#include "server/commands/command.h"

/* Copies a checked command into the client's transaction, and replies. */
void transaction_queue(const struct invocation *invocation);

/* Both do nothing outside a transaction. A spoiled one fails at EXEC. */
void transaction_spoil(struct client *client);
void transaction_discard(struct client *client);

bool transaction_has_listing(const struct client *client);

/* The number of queued commands, or -1 outside a transaction. */
int64_t transaction_count(const struct client *client);
