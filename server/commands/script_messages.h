/* What a script publishes. It comes back ahead of the script's reply, so it is committed with that
 * and outlives a failover. The client's own worker then publishes it, and replies after that.
 *
 *     reply    ['>', u32 size, the messages], the script's own reply
 *     message  u8 kind of topic, u32 size, the channel, u32 size, the payload */
#pragma once

#include "server/commands/command.h"

/* These two are for the store. The second writes nothing if there are none. */
void script_messages_add(struct buffer *messages, enum topic_kind kind, struct slice channel,
                         struct slice payload);
void script_messages_put(struct buffer *reply, struct slice messages);

/* Takes any off the front of a reply of the store, and publishes them. The client's next reply
 * waits for that. `client` may be NULL. */
void script_messages_publish(const struct services *services, struct client *client,
                             struct slice *reply);
