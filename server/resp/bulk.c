#include "server/resp/bulk.h"

#include <errno.h>

#define MAX_HEADER_SIZE sizeof("$-9223372036854775808\r\n")

struct resp_header resp_read_any_header(struct slice input)
{
    const char *end = memchr(input.data, '\r', MIN(input.size, MAX_HEADER_SIZE));
    if (!end)
        return (struct resp_header){.size = input.size < MAX_HEADER_SIZE ? 0 : -EPROTO};
    size_t size = (size_t)(end - input.data);
    int64_t number;
    if (size + 2 > input.size)
        return (struct resp_header){0};
    if (end[1] != '\n' || slice_to_integer((struct slice){input.data + 1, size - 1}, &number) < 0)
        return (struct resp_header){.size = -EPROTO};
    return (struct resp_header){(ssize_t)size + 2, number};
}
