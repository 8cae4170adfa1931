/* The header of HAProxy's PROXY protocol, versions 1 and 2, with which a load balancer says who its
 * client is. */
#pragma once

#include <sys/types.h>

#include "common/address.h"
#include "common/base.h"

#define PROXY_HEADER_MAX_SIZE (4 * KIB)

/* Returns the size of the header at the front of `input`, or zero if it may yet become one. Returns
 * -ENOMSG if something else is there, -EINVAL if the header is malformed, and -E2BIG if it is too
 * large. `source` is set only by a whole header that names a TCP client, which that of a health
 * check does not. */
ssize_t proxy_header_parse(struct slice input, union socket_address *source);
