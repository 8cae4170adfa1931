/* A host and a port, written "host:port" or, for IPv6, "[::1]:port". */
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "common/slice.h"

#define ADDRESS_MAX_HOST_SIZE 253

struct address {
    char host[ADDRESS_MAX_HOST_SIZE + 1]; /* a name or a numeric address, without brackets */
    uint16_t port;
};

/* Room for an IPv4 or IPv6 socket address. The family is AF_UNSPEC if there is none. */
union socket_address {
    struct sockaddr_in6 v6;
    struct sockaddr_in v4;
    struct sockaddr any;
};

struct address_text {
    char text[ADDRESS_MAX_HOST_SIZE + sizeof("[]:65535")];
};

/* `host` must be known to be valid. */
struct address address_of(const char *host, uint16_t port);

/* Reads "host", "host:port", "[v6]", "[v6]:port" or a bare IPv6 address. The port is `default_port`
 * where the text has none. Returns -EINVAL for anything else, such as odd characters or port 0. */
int address_parse(struct address *address, struct slice text, uint16_t default_port);

/* The numeric form of an IPv4 or IPv6 socket address. IPv4 mapped into IPv6 comes out as IPv4. */
struct address address_from_socket(const struct sockaddr *socket_address);

/* Returns -EINVAL if the host is a name. */
int address_to_socket(const struct address *address, struct sockaddr_storage *socket_address);

/* Meant to be used in place: printf("%s", address_format(&address).text). */
struct address_text address_format(const struct address *address);

bool address_equal(const struct address *a, const struct address *b);

bool address_is_ipv6(const struct address *address);

/* Whether the host is 0.0.0.0 or ::. */
bool address_is_wildcard(const struct address *address);

/* Whether the host is a numeric loopback address. */
bool address_is_loopback(const struct address *address);
