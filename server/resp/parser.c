#include "server/resp/parser.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/memory.h"
#include "server/resp/bulk.h"
#include "server/resp/words.h"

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

COLD static int fail_bulk(struct request *request, const struct resp_limits *limits,
                          enum bulk_status status, char first)
{
    if (status == BULK_BAD_START)
        return FAIL(request, -EPROTO, "expected '$', got '%c'", first);
    if (status == BULK_BAD_LENGTH)
        return FAIL(request, -EPROTO, "invalid bulk length");
    if (status == BULK_TOO_LARGE)
        return fail_length(request, limits, "bulk", limits->max_argument_size, "bytes");
    return FAIL(request, -EPROTO, "expected CRLF after a bulk string");
}

static ssize_t read_array_header(struct request *request, struct resp_progress *progress,
                                 struct slice input, const struct resp_limits *limits)
{
    struct resp_header header = resp_read_short_header(input);
    if (header.size == 0)
        header = resp_read_any_header(input);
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
        enum bulk_status status = resp_take_bulk(&rest, limits->max_argument_size, &argument);
        if (status == BULK_UNFINISHED)
            break;
        if (status != BULK_TAKEN)
            return fail_bulk(request, limits, status, rest.data[0]);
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
