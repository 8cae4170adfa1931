/* Reads the pieces that a request is made of: number lines and bulk strings. */
#pragma once

#include <sys/types.h>

#include "common/base.h"
#include "common/slice.h"

struct resp_header {
    ssize_t size; /* of the line; 0 if it is unfinished, or -EPROTO */
    int64_t number;
};

enum bulk_status {
    BULK_TAKEN,
    BULK_UNFINISHED,
    BULK_BAD_START,
    BULK_BAD_LENGTH,
    BULK_TOO_LARGE,
    BULK_BAD_END,
};

/* Reads a line such as "$12\r\n", whose first byte has been checked. */
COLD struct resp_header resp_read_any_header(struct slice input);

/* Likewise for a number from 1 to 9999 with more input behind it, as nearly all are. Any other
 * line counts as unfinished. */
ALWAYS_INLINE static inline struct resp_header resp_read_short_header(struct slice input)
{
    const unsigned char *bytes = (const unsigned char *)input.data;
    if (input.size < sizeof("$9999\r\n") || bytes[1] - (unsigned)'1' > 8)
        return (struct resp_header){0};
    int64_t number = bytes[1] - '0';
#pragma GCC unroll 4
    for (ssize_t size = 2; size <= (ssize_t)strlen("$9999"); size++) {
        if (memcmp(bytes + size, "\r\n", 2) == 0)
            return (struct resp_header){size + 2, number};
        if (bytes[size] - (unsigned)'0' > 9)
            break;
        number = number * 10 + (bytes[size] - '0');
    }
    return (struct resp_header){0};
}

/* Takes a whole bulk string of at most `max_size` bytes off `input`, or takes nothing. */
ALWAYS_INLINE static inline enum bulk_status resp_take_bulk(struct slice *input, size_t max_size,
                                                            struct slice *bytes)
{
    if (input->size == 0)
        return BULK_UNFINISHED;
    if (input->data[0] != '$')
        return BULK_BAD_START;
    struct resp_header header = resp_read_short_header(*input);
    if (header.size == 0) {
        header = resp_read_any_header(*input);
        if (header.size < 0 || header.number < 0)
            return BULK_BAD_LENGTH;
        if (header.size == 0)
            return BULK_UNFINISHED;
    }
    struct slice found = {input->data + header.size, (size_t)header.number};
    if (found.size > max_size)
        return BULK_TOO_LARGE;
    size_t size = (size_t)header.size + found.size + 2;
    if (input->size < size)
        return BULK_UNFINISHED;
    /* Anything else means that the client has miscounted, and its message would be cut short. */
    if (memcmp(found.data + found.size, "\r\n", 2) != 0)
        return BULK_BAD_END;
    *bytes = found;
    slice_take(input, size);
    return BULK_TAKEN;
}
