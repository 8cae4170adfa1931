/* Puts published messages into the outboxes of one worker's subscribers. */
#pragma once

#include "server/calls/functions.h"
#include "server/pubsub/registry.h"

/* Zeroed at first, but for the first three fields. */
struct fanout {
    struct registry *registry;
    uint8_t function; /* of the records that are messages */
    /* Matching has taken too long. Returns whether it has removed some patterns. */
    bool (*on_slow_patterns)(struct fanout *fanout);
    struct buffer encoded[2]; /* by enum protocol */
};

void fanout_fini(struct fanout *fanout);

/* Takes the messages off the front of `records`, delivers them, and pushes each one's count to the
 * batch's result. */
void fanout_publish(struct fanout *fanout, struct slice *records, const struct batch_run *batch);

/* Sends one message to one client, for its topic of that kind and name. */
void fanout_send(struct fanout *fanout, struct client *client, enum topic_kind kind,
                 struct slice name, struct slice bulks);
