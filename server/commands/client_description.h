/* What a client looks like to CLIENT LIST and CLIENT INFO. */
#pragma once

#include "server/client/client.h"

/* Appends the client's line. */
void client_describe(const struct client *client, struct buffer *out);
