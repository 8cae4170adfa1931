/* The last section of INFO, which only the store knows. Clients send INFO before they subscribe,
 * and pub/sub never waits for the store. So if that is away or slow, the section is as it last was.
 */
#pragma once

#include "server/commands/command.h"

/* Takes over `text`, which ends with the section's title, and replies with all of it. */
void info_keyspace_reply(const struct invocation *invocation, struct buffer *text);

/* The store's part. */
store_handler info_keyspace_count;
