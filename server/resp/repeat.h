/* Parses a pipeline of one command without reading its name again. */
#pragma once

#include "server/resp/bulk.h"
#include "server/resp/parser.h"
#include "server/resp/reply.h"

struct resp_repeats {
    size_t opening_size;
    char opening[SLICE_SHORT_SIZE * 2]; /* a request on the wire, up to the end of the name */
    struct slice *arguments;            /* those after the name */
    struct slice *end;
    size_t max_argument_size;
    size_t max_size; /* of what follows the opening */
};

/* The command's name must be a short one. A repeat has at most `max_size` bytes after it. */
static inline void resp_repeats_init(struct resp_repeats *repeats, const struct request *request,
                                     const struct resp_limits *limits, size_t max_size)
{
    struct slice name = request->arguments[0];
    CHECK(name.size <= SLICE_SHORT_SIZE);
    char *end =
        reply_put_bulk(reply_put_header(repeats->opening, '*', (int64_t)request->count), name);
    repeats->opening_size = (size_t)(end - repeats->opening);
    repeats->arguments = request->arguments + 1;
    repeats->end = request->arguments + request->count;
    repeats->max_argument_size = limits->max_argument_size;
    repeats->max_size = MIN(max_size, limits->max_request_size -
                                          MIN(repeats->opening_size, limits->max_request_size));
}

/* If `input` begins with a whole repeat, it replaces the request's arguments after the name and
 * returns the bytes that they came as. Otherwise it spoils them and returns no bytes, which leaves
 * the input to resp_parse(). */
ALWAYS_INLINE static inline struct slice resp_parse_repeat(const struct resp_repeats *repeats,
                                                           struct slice input)
{
    struct slice opening = {repeats->opening, repeats->opening_size};
    if (input.size < opening.size || !slice_equal(slice_take(&input, opening.size), opening))
        return SLICE("");
    struct slice rest = input;
    for (struct slice *argument = repeats->arguments; argument < repeats->end; argument++)
        if (resp_take_bulk(&rest, repeats->max_argument_size, argument) != BULK_TAKEN)
            return SLICE("");
    size_t size = input.size - rest.size;
    return (struct slice){input.data, size <= repeats->max_size ? size : 0};
}
