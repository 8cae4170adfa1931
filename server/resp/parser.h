/* Reads requests in the Redis protocol, as arrays of bulk strings or as inline text, in place and
 * however the bytes are split. */
#pragma once

#include <sys/types.h>

#include "common/buffer.h"

#define RESP_MAX_INLINE_SIZE (64 * KIB)

struct resp_limits {
    size_t max_arguments;
    size_t max_argument_size;
    size_t max_request_size;
    bool is_unauthenticated; /* for which Redis words its errors differently */
};

/* How far an unfinished request has been checked, so that no byte is looked at more than twice.
 * Zeroed at first. */
struct resp_progress {
    size_t checked;
    uint32_t arguments;
    uint32_t missing_arguments;
};

/* Zeroed at first, and reused: each parse replaces the contents. */
struct request {
    struct slice *arguments; /* into the input, or into `unquoted` */
    size_t count;            /* zero for a blank line or an empty array */
    size_t capacity;
    struct buffer unquoted;
    char error[128];
};

void request_fini(struct request *request);

/* Parses the request at the front of `input`, and returns its size. Returns 0 if it is unfinished;
 * call again with the same bytes and more. Returns -EPROTO if it is malformed or -E2BIG if it
 * passes a limit, with the cause in `request->error`. */
ssize_t resp_parse(struct request *request, struct resp_progress *progress, struct slice input,
                   const struct resp_limits *limits);
