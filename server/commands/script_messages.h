/* What a script publishes. As a rule it goes to publisher.h. In a transaction with messages of its
 * own it comes back ahead of the script's reply, and the client's worker publishes it among those.
 *
 *     message  u8 kind of topic, u32 size, the channel, u32 size, the payload
 *     reply    ['>', u32 size, the messages], the script's own reply */
#pragma once

#include "server/commands/command.h"

/* These two are for the store. The second writes nothing if there are none. */
void script_messages_add(struct buffer *messages, enum topic_kind kind, struct slice channel,
                         struct slice payload);
void script_messages_put(struct buffer *reply, struct slice messages);

/* Adds a call for each. `client` is NULL where it is not known. */
void script_messages_add_calls(const struct services *services, const struct client *client,
                               struct slice messages);

/* Takes any off the front of a reply of the store, and publishes them. The client's next reply
 * waits for that. */
void script_messages_publish(const struct services *services, struct client *client,
                             struct slice *reply);
