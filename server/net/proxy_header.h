/* The header of HAProxy's PROXY protocol, versions 1 and 2, with which a load balancer says who its
 * client is. */
#pragma once

#include <netinet/in.h>
#include <sys/types.h>

#include "common/base.h"
#include "common/slice.h"

#define PROXY_HEADER_MAX_SIZE (4 * KIB)

/* The family is AF_UNSPEC if the header names no TCP client, as that of a health check does. */
union proxy_source {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Returns the size of the header at the front of `input`, or zero if it may yet become one. Returns
 * -ENOMSG if something else is there, -EINVAL if the header is malformed, and -E2BIG if it is too
 * large. `source` is set only along with a size. */
ssize_t proxy_header_parse(struct slice input, union proxy_source *source);
