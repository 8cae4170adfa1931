/* IPv4 and IPv6 networks, such as 10.0.0.0/24, and whether an address is in one of them. */
#pragma once

#include <netinet/in.h>

#include "common/address.h"
#include "common/buffer.h"

#define NETWORK_LIST_MAX_COUNT 64

struct network {
    struct in6_addr first; /* IPv4 is mapped into IPv6 */
    uint8_t prefix_bits;
};

/* A zeroed list is empty. */
struct network_list {
    struct network items[NETWORK_LIST_MAX_COUNT];
    size_t count;
};

/* Adds "address" or "address/bits". Returns -EINVAL if the text is neither, -EDOM if the address is
 * not the first of its network, and -E2BIG if the list is full. */
int network_list_add(struct network_list *list, struct slice text);

/* An IPv6 network holds no IPv4 address. */
bool network_list_contains(const struct network_list *list, const struct address *address);

/* With commas between them. */
void network_list_write(const struct network_list *list, struct buffer *out);
