/* Puts published messages into the outboxes of one worker's subscribers. */
#pragma once

#include "server/net/outbox.h"
#include "server/pubsub/record.h"
#include "server/pubsub/registry.h"
#include "server/pubsub/tally.h"

/* Zeroed at first, but for `registry`. */
struct fanout {
    struct registry *registry;
    struct buffer encoded[2]; /* by enum protocol */
};

/* The call that the records come from. */
struct fanout_source {
    struct blob *blob; /* that holds them, for sharing large messages; may be NULL */
    uint64_t made_us;  /* younger subscriptions are passed over */
};

void fanout_fini(struct fanout *fanout);

/* Takes the FUNCTION_PUBLISH records off the front of `records`, delivers them, and pushes each
 * one's count to `tally`. */
void fanout_publish(struct fanout *fanout, struct slice *records, struct fanout_source source,
                    struct tally *tally);
