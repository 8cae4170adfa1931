/* WATCH, on the client's side: it keeps the store's tokens until EXEC. See
 * server/store/keys/watch.h.
 */
#pragma once

#include "server/commands/command.h"

/* Takes the store's reply to a WATCH, and writes the client's. */
void watch_on_reply(struct client *client, struct slice reply, struct reply out);

void watch_forget(struct client *client);
