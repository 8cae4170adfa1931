/* A blocking pop's job that cannot be sent to its client at once. The store holds it until
 * it has been, and returns it if the connection or this node ends first. */
#pragma once

#include "server/client/client.h"
#include "server/store/protocol.h"

/* `job` is the last of the response's replies, and ends where connection_sent() was `end`. */
void held_jobs_add(struct client *client, const struct wire_response *response, struct slice job,
                   uint64_t end);

/* The client's connection has closed. */
void held_jobs_end(struct client *client);
