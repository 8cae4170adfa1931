/* MULTI and EXEC: the queued commands, and EXEC's reply, which is put together aside because parts
 * of it come later and no push may get in between.
 *
 * List commands are run twice: first alone, to collect their operations into one order, and then,
 * once that is applied, in their place among the others, to reply with their results. */
#pragma once

#include "server/commands/command.h"
#include "server/queue/message.h"

/* Copies a checked command into the client's transaction, and replies. */
void transaction_queue(const struct invocation *call);

/* Both do nothing outside a transaction. A spoiled one fails at EXEC. */
void transaction_spoil(struct client *client);
void transaction_discard(struct client *client);

/* The bytes of its queued commands, and of what there is of EXEC's reply. */
size_t transaction_memory(const struct client *client);

/* The number of queued commands, or -1 outside a transaction. */
int64_t transaction_count(const struct client *client);

/* Whether the running command is one of an EXEC's. */
bool transaction_is_running(const struct client *client);

/* If so, collects the operation or replies with its result, and returns true. */
bool transaction_take_operation(struct client *client, const struct operation *operation);

/* If so, makes `slot` a hole in EXEC's reply. */
void transaction_on_defer(struct client *client, struct reply_slot *slot);

/* Moves `reply` into its hole, and sends EXEC's reply if that was the last. */
void transaction_fill(struct client *client, struct reply_slot slot, struct buffer *reply);
