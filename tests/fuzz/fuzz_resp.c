/* Checks that any split of the bytes, and reading a request as a repeat of the one before, give the
 * requests that the whole gives. An input is three bytes of limits, four bytes that give the sizes
 * of the pieces in turn, and what a client sent. */
#include <errno.h>

#include "common/codec.h"
#include "common/memory.h"
#include "server/resp/repeat.h"
#include "tests/fuzz/fuzz.h"

#define PIECE_SIZES 4

/* Bytes that arrive a piece at a time. */
struct trickle {
    struct slice piece_sizes;
    size_t pieces;
    size_t arrived; /* of the bytes that no request has used yet */
    char *copy;     /* of exactly those, so that reading further or keeping a pointer is caught */
    struct request request;
    struct resp_progress progress;
};

static ssize_t parse_in_pieces(struct trickle *trickle, struct slice input,
                               const struct resp_limits *limits)
{
    for (;;) {
        free(trickle->copy);
        trickle->copy = memcpy(memory_new(trickle->arrived), input.data, trickle->arrived);
        ssize_t size = resp_parse(&trickle->request, &trickle->progress,
                                  (struct slice){trickle->copy, trickle->arrived}, limits);
        if (size != 0 || trickle->arrived == input.size)
            return size;
        size_t piece =
            1 + (size_t)(uint8_t)trickle->piece_sizes.data[trickle->pieces % PIECE_SIZES];
        trickle->pieces++;
        trickle->arrived = MIN(trickle->arrived + piece, input.size);
    }
}

static void check_same_arguments(const struct request *whole, const struct request *split,
                                 const struct resp_limits *limits)
{
    CHECK(whole->count == split->count);
    for (size_t i = 0; i < whole->count; i++) {
        CHECK(slice_equal(whole->arguments[i], split->arguments[i]));
        CHECK(whole->arguments[i].size <= limits->max_argument_size);
    }
}

/* Returns the size of the request at the front of `input`, or 0 if there is no good one. */
static size_t check_request(struct request *whole, struct trickle *trickle, struct slice input,
                            const struct resp_limits *limits)
{
    ssize_t size = resp_parse(whole, &(struct resp_progress){0}, input, limits);
    ssize_t split_size = parse_in_pieces(trickle, input, limits);
    if (size < 0) {
        /* In pieces, a request can pass the size limit before its other fault has arrived. */
        bool is_refused_sooner =
            split_size == -E2BIG && trickle->arrived > limits->max_request_size;
        CHECK(is_refused_sooner ||
              (split_size == size && strcmp(whole->error, trickle->request.error) == 0));
        return 0;
    }

    CHECK(split_size == size);
    CHECK((size > 0 ? (size_t)size : input.size) <= limits->max_request_size);
    if (size > 0)
        check_same_arguments(whole, &trickle->request, limits);
    trickle->arrived -= (size_t)size;
    return (size_t)size;
}

/* Spoils `request`, which is the one before `input`. */
static void check_repeat(struct request *request, struct slice input,
                         const struct resp_limits *limits)
{
    if (request->count < 2 || request->arguments[0].size > SLICE_SHORT_SIZE ||
        request->arguments[0].size > limits->max_argument_size ||
        request->count > limits->max_arguments)
        return;
    struct resp_repeats repeats;
    resp_repeats_init(&repeats, request, limits, SIZE_MAX);
    size_t size = resp_parse_repeat(&repeats, input).size;
    if (size == 0)
        return;
    struct request whole = {0};
    CHECK(resp_parse(&whole, &(struct resp_progress){0}, input, limits) ==
          (ssize_t)(repeats.opening_size + size));
    check_same_arguments(&whole, request, limits);
    request_fini(&whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct decoder in = {.rest = {(const char *)data, size}};
    struct resp_limits limits = {0};
    limits.max_arguments = decode_u8(&in);
    limits.max_argument_size = (size_t)decode_u8(&in) * 8;
    limits.max_request_size = (size_t)decode_u8(&in) * 16 + 32;
    struct trickle trickle = {.piece_sizes = decode_raw(&in, PIECE_SIZES)};
    if (in.failed)
        return 0;

    struct request whole = {0};
    for (size_t used; (used = check_request(&whole, &trickle, in.rest, &limits)) > 0;) {
        slice_take(&in.rest, used);
        check_repeat(&whole, in.rest, &limits);
    }
    request_fini(&whole);
    request_fini(&trickle.request);
    free(trickle.copy);
    return 0;
}
