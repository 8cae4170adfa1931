/* Picks clients for CLIENT LIST and CLIENT KILL. A filter is a run of conditions, all of which must
 * hold, in plain bytes that can travel to the other workers. An empty one picks every client. */
#pragma once

#include "server/client/client.h"

enum client_condition {
    CLIENT_HAS_ID, /* any of the ids in `text`, each encoded in 64 bits */
    CLIENT_HAS_OTHER_ID,
    CLIENT_HAS_TYPE,
    CLIENT_HAS_REMOTE, /* `text` is an address */
    CLIENT_HAS_LOCAL,
    CLIENT_HAS_USER,
    CLIENT_HAS_AGE_S, /* at least */
};

enum client_type {
    CLIENT_NORMAL,
    CLIENT_PUBSUB,
    CLIENT_REPLICATION, /* which Redis has, and no client here is */
};

void client_filter_add(struct buffer *filter, enum client_condition condition, uint64_t number,
                       struct slice text);

bool client_filter_matches(struct slice filter, const struct client *client);
