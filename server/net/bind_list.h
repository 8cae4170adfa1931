/* The local addresses that a port listens on, and the sockets for them. */
#pragma once

#include <netinet/in.h>

#include "common/address.h"
#include "common/log.h"

#define BIND_MAX_ADDRESSES 16

struct bind_address {
    char host[INET6_ADDRSTRLEN]; /* numeric, in the spelling of address_parse() */
    bool is_optional;            /* skipped if the machine does not have it */
};

/* A zeroed list is empty. It holds no address twice. */
struct bind_list {
    struct bind_address items[BIND_MAX_ADDRESSES];
    size_t count;
};

struct bound_socket {
    int fd; /* listening and non-blocking */
    struct address address;
};

/* `host` must be numeric. Returns -E2BIG if it is new and the list is full. */
int bind_list_add(struct bind_list *list, const char *host, bool is_optional);

/* Returns the host at `index` among those beyond loopback, or NULL if there are not so many. */
const char *bind_list_beyond_loopback(const struct bind_list *list, size_t index);

/* For what takes a single address: the first beyond loopback, or else the first. */
const char *bind_list_main(const struct bind_list *list);

/* Returns how many sockets it has opened, at least one; they are the caller's. "::" takes IPv4 too,
 * unless the list has an IPv4 address. On failure it leaves none open, and logs the cause. */
int bind_list_listen(const struct bind_list *list, uint16_t port, struct log *log,
                     struct bound_socket sockets[BIND_MAX_ADDRESSES]);
