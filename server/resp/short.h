/* Reads the commonest pieces of a request with few branches. Whatever these functions decline, be
 * it long, unfinished or malformed, is left to the parser. */
#pragma once

#include "common/slice.h"

/* Reads a line such as "$12\r\n", whatever its first byte, with a number from 1 to 9999. Returns
 * its size, or 0. */
static inline size_t resp_read_short_header(struct slice input, size_t *number)
{
    const unsigned char *bytes = (const unsigned char *)input.data;
    if (input.size < sizeof("$9999\r\n") || bytes[1] - (unsigned)'1' > 8)
        return 0;

    size_t size = 2;
    *number = bytes[1] - (size_t)'0';
    for (; size < strlen("$9999") && bytes[size] - (unsigned)'0' <= 9; size++)
        *number = *number * 10 + (bytes[size] - (size_t)'0');
    return memcmp(bytes + size, "\r\n", 2) == 0 ? size + 2 : 0;
}

/* Takes a bulk string of at most `max_size` bytes off `input`. */
static inline bool resp_take_short_bulk(struct slice *input, size_t max_size, struct slice *bytes)
{
    size_t size = 0;
    size_t header = resp_read_short_header(*input, &size);
    if (header == 0 || input->data[0] != '$' || size > max_size ||
        input->size < header + size + 2 || memcmp(input->data + header + size, "\r\n", 2) != 0)
        return false;
    *bytes = (struct slice){input->data + header, size};
    slice_take(input, header + size + 2);
    return true;
}
