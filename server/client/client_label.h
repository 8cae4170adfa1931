/* Who a client is, for lists that outlive it: its id, address, user and name, in at most 1.5 KiB.
 */
#pragma once

#include "common/buffer.h"

struct client;

struct client_label {
    uint64_t id;
    struct slice address;
    struct slice user;
    struct slice name;
};

void client_label_encode(const struct client *client, struct buffer *out);

/* The result points into `bytes`. */
struct client_label client_label_decode(struct slice bytes);
