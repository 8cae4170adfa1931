#include "server/resp/parser.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/memory.h"
#include "server/resp/reply.h"
#include "server/resp/words.h"

#define MAX_HEADER_SIZE sizeof("$-9223372036854775808\r\n")

void request_fini(struct request *request)
{
    free(request->arguments);
    buffer_fini(&request->unquoted);
    *request = (struct request){0};
}

COLD PRINTF_LIKE(2) static void explain(struct request *request, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(request->error, sizeof(request->error), format, arguments);
    va_end(arguments);
}

/* A macro, so that the compiler sees what it gives. */
#define FAIL(request, error, ...) (explain(request, __VA_ARGS__), (error))

static inline int fail_length(struct request *request, const struct resp_limits *limits,
                              const char *kind, size_t limit, const char *unit)
{
    if (limits->is_unauthenticated)
        return FAIL(request, -E2BIG, "unauthenticated %s length", kind);
    return FAIL(request, -E2BIG, "invalid %s length, over the limit of %zu %s", kind, limit, unit);
}

static inline void add_argument(struct request *request, struct slice argument)
{
    if (request->count == request->capacity)
        request->arguments = memory_grow(request->arguments, &request->capacity, request->count + 1,
                                         sizeof(argument));
    request->arguments[request->count++] = argument;
}

struct header {
    ssize_t size; /* of the line; 0 if it is unfinished, or -EPROTO */
    int64_t number;
};

COLD static struct header read_any_header(struct slice input)
{
    const char *end = memchr(input.data, '\r', MIN(input.size, MAX_HEADER_SIZE));
    if (!end)
        return (struct header){.size = input.size < MAX_HEADER_SIZE ? 0 : -EPROTO};
    size_t size = (size_t)(end - input.data);
    int64_t number;
    if (size + 2 > input.size)
        return (struct header){0};
    if (end[1] != '\n' || slice_to_integer((struct slice){input.data + 1, size - 1}, &number) < 0)
        return (struct header){.size = -EPROTO};
    return (struct header){(ssize_t)size + 2, number};
}

/* Reads a line such as "$12\r\n", whose first byte has been checked. */
ALWAYS_INLINE static inline struct header read_header(struct slice input)
{
    /* Nearly every number is from 1 to 9999, with more input behind it. */
    const unsigned char *bytes = (const unsigned char *)input.data;
    if (input.size < sizeof("$9999\r\n") || bytes[1] - (unsigned)'1' > 8)
        return read_any_header(input);
    size_t size = 2;
    int64_t small = bytes[1] - '0';
    for (; size < strlen("$9999") && bytes[size] - (unsigned)'0' <= 9; size++)
        small = small * 10 + (bytes[size] - '0');
    if (memcmp(bytes + size, "\r\n", 2) != 0)
        return read_any_header(input);
    return (struct header){(ssize_t)size + 2, small};
}

/* Takes a whole bulk string off `input` and returns 1. Returns 0 if it is unfinished, or an error.
 */
ALWAYS_INLINE static inline int take_bulk(struct request *request, struct slice *input,
                                          const struct resp_limits *limits, struct slice *bytes)
{
    if (input->size == 0)
        return 0;
    if (input->data[0] != '$')
        return FAIL(request, -EPROTO, "expected '$', got '%c'", input->data[0]);
    struct header header = read_header(*input);
    if (header.size < 0 || header.number < 0)
        return FAIL(request, -EPROTO, "invalid bulk length");
    if (header.size == 0)
        return 0;
    *bytes = (struct slice){input->data + header.size, (size_t)header.number};
    if (bytes->size > limits->max_argument_size)
        return fail_length(request, limits, "bulk", limits->max_argument_size, "bytes");
    size_t size = (size_t)header.size + bytes->size + 2;
    if (input->size < size)
        return 0;
    /* Anything else means that the client has miscounted, and its message would be cut short. */
    if (memcmp(bytes->data + bytes->size, "\r\n", 2) != 0)
        return FAIL(request, -EPROTO, "expected CRLF after a bulk string");
    slice_take(input, size);
    return 1;
}

static ssize_t read_array_header(struct request *request, struct resp_progress *progress,
                                 struct slice input, const struct resp_limits *limits)
{
    struct header header = read_header(input);
    if (header.size < 0)
        return FAIL(request, -EPROTO, "invalid multibulk length");
    if (header.number > (int64_t)limits->max_arguments)
        return fail_length(request, limits, "multibulk", limits->max_arguments, "arguments");
    *progress = (struct resp_progress){(size_t)header.size, 0, (uint32_t)MAX(header.number, 0)};
    return header.size;
}

/* Collects only the arguments that come after what `progress` has checked. */
static ssize_t parse_array(struct request *request, struct resp_progress *progress,
                           struct slice input, const struct resp_limits *limits)
{
    if (progress->checked == 0) {
        ssize_t size = read_array_header(request, progress, input, limits);
        if (size <= 0)
            return size;
    }
    struct slice rest = {input.data + progress->checked, input.size - progress->checked};
    uint32_t missing = progress->missing_arguments;
    for (; missing > 0; missing--) {
        struct slice argument;
        int taken = take_bulk(request, &rest, limits, &argument);
        if (taken < 0)
            return taken;
        if (taken == 0)
            break;
        add_argument(request, argument);
    }
    *progress = (struct resp_progress){input.size - rest.size,
                                       progress->arguments + (uint32_t)request->count, missing};
    if ((missing > 0 ? input.size : progress->checked) > limits->max_request_size)
        return FAIL(request, -E2BIG, "request over the limit of %zu bytes",
                    limits->max_request_size);
    return missing > 0 ? 0 : (ssize_t)progress->checked;
}

static ssize_t parse_inline(struct request *request, struct resp_progress *progress,
                            struct slice input, const struct resp_limits *limits)
{
    size_t max_size = MIN(RESP_MAX_INLINE_SIZE, limits->max_request_size);
    size_t reach = MIN(input.size, max_size);
    const char *end = memchr(input.data + progress->checked, '\n', reach - progress->checked);
    if (!end) {
        progress->checked = reach;
        return input.size < max_size ? 0 : FAIL(request, -E2BIG, "too big inline request");
    }

    struct slice line = {input.data, (size_t)(end - input.data)};
    request->unquoted.size = 0;
    char *out = buffer_reserve(&request->unquoted, line.size);
    struct slice word;
    int found;
    while ((found = words_next(&line, out, &word)) > 0) {
        if (word.size > limits->max_argument_size)
            return FAIL(request, -E2BIG, "argument over the limit of %zu bytes",
                        limits->max_argument_size);
        add_argument(request, word);
        out += word.size;
    }
    if (found < 0)
        return FAIL(request, -EPROTO, "unbalanced quotes in request");
    return end - input.data + 1;
}

ssize_t resp_parse(struct request *request, struct resp_progress *progress, struct slice input,
                   const struct resp_limits *limits)
{
    for (;;) {
        bool is_from_start = progress->checked == 0;
        request->count = 0;
        if (input.size == 0)
            return 0;
        ssize_t size = input.data[0] == '*' ? parse_array(request, progress, input, limits)
                                            : parse_inline(request, progress, input, limits);
        if (size != 0)
            *progress = (struct resp_progress){0};
        /* The first arguments of a request that came in pieces are collected on a second pass. */
        if (size <= 0 || is_from_start)
            return size;
    }
}

void resp_opening_init(struct resp_opening *opening, const struct request *request)
{
    struct slice name = request->arguments[0];
    CHECK(name.size <= SLICE_SHORT_SIZE);
    char *end =
        reply_put_bulk(reply_put_header(opening->bytes, '*', (int64_t)request->count), name);
    opening->size = (size_t)(end - opening->bytes);
}

struct slice resp_parse_repeat(struct request *request, const struct resp_opening *opening,
                               struct slice input, const struct resp_limits *limits)
{
    if (input.size < opening->size || !slice_equal(slice_take(&input, opening->size),
                                                   (struct slice){opening->bytes, opening->size}))
        return SLICE("");
    struct slice rest = input;
    struct slice *end = request->arguments + request->count;
    for (struct slice *argument = request->arguments + 1; argument < end; argument++)
        if (take_bulk(request, &rest, limits, argument) != 1)
            return SLICE("");
    size_t size = input.size - rest.size;
    return (struct slice){input.data, opening->size + size <= limits->max_request_size ? size : 0};
}
