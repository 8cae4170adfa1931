/* Checks that a PROXY header means the same however it is cut into reads. The first byte of an
 * input chooses a signature to put before the rest, which the fuzzer would be slow to find. */
#include "common/address.h"
#include "common/buffer.h"
#include "common/memory.h"
#include "server/net/proxy_header.h"
#include "tests/fuzz/fuzz.h"

/* On a copy of exactly the right size, so that reading past its end is caught. */
static ssize_t parse_front(const struct buffer *input, size_t size, union socket_address *source)
{
    char *copy = memory_new(MAX(size, 1));
    slice_copy(copy, (struct slice){input->data, size});
    *source = (union socket_address){0};
    ssize_t result = proxy_header_parse((struct slice){copy, size}, source);
    free(copy);
    return result;
}

static bool is_same(const union socket_address *a, const union socket_address *b)
{
    if (a->any.sa_family != b->any.sa_family || a->any.sa_family == AF_UNSPEC)
        return a->any.sa_family == b->any.sa_family;
    struct address first = address_from_socket(&a->any);
    struct address second = address_from_socket(&b->any);
    return address_equal(&first, &second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice starts[] = {SLICE(""), SLICE("PROXY "), SLICE("PROXY TCP4 1.2.3.4 5.6.7."),
                                   SLICE("PROXY TCP6 ::1 ::"), SLICE("\r\n\r\n\0\r\nQUIT\n")};
    if (size == 0)
        return 0;
    struct buffer input = {0};
    buffer_append(&input, starts[data[0] % COUNT_OF(starts)]);
    buffer_append(&input, (struct slice){(const char *)data + 1, size - 1});

    union socket_address whole, part;
    ssize_t result = parse_front(&input, input.size, &whole);
    CHECK(result <= (ssize_t)MIN(input.size, PROXY_HEADER_MAX_SIZE));
    CHECK(result != 0 || input.size < PROXY_HEADER_MAX_SIZE);
    for (size_t cut = 0; cut < input.size; cut += 1 + cut / 128) {
        ssize_t earlier = parse_front(&input, cut, &part);
        if (result > 0)
            CHECK(cut < (size_t)result ? earlier == 0
                                       : earlier == result && is_same(&part, &whole));
        else
            CHECK((earlier == 0 || earlier == result) && part.any.sa_family == AF_UNSPEC);
    }
    buffer_fini(&input);
    return 0;
}
