/* Checks the matcher and the index against the reference. An input is a text and then patterns,
 * each behind a byte that gives its size. */
#include "common/codec.h"
#include "common/glob.h"
#include "common/glob_index.h"
#include "tests/fuzz/fuzz.h"
#include "tests/glob_reference.h"

#define MAX_PATTERNS 8

struct pattern {
    struct slice bytes;
    bool should_be_found;
};

/* A copy of exactly the right size, so that reading past its end is caught. */
static struct slice take_copy(struct decoder *in)
{
    size_t size = decode_u8(in);
    size = MIN(size, in->rest.size);
    return (struct slice){memcpy(memory_new(size), decode_raw(in, size).data, size), size};
}

static bool is_among(const struct pattern *patterns, size_t count, struct slice bytes)
{
    for (size_t i = 0; i < count; i++)
        if (slice_equal(patterns[i].bytes, bytes))
            return true;
    return false;
}

static size_t take_distinct_patterns(struct decoder *in, struct pattern *patterns)
{
    size_t count = 0;
    while (count < MAX_PATTERNS && in->rest.size > 0) {
        struct slice bytes = take_copy(in);
        if (is_among(patterns, count, bytes))
            free((void *)bytes.data);
        else
            patterns[count++] = (struct pattern){.bytes = bytes};
    }
    return count;
}

static void check_index(struct glob_index *index, const struct pattern *patterns, size_t count,
                        struct slice text)
{
    int times_found[MAX_PATTERNS] = {0};
    void *const *values;
    size_t found = glob_index_match(index, text, &values, &(size_t){0}, SIZE_MAX);
    for (size_t i = 0; i < found; i++)
        times_found[(const struct pattern *)values[i] - patterns]++;
    for (size_t i = 0; i < count; i++)
        CHECK(times_found[i] == patterns[i].should_be_found);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct decoder in = {.rest = {(const char *)data, size}};
    struct slice text = take_copy(&in);
    struct pattern patterns[MAX_PATTERNS];
    size_t count = take_distinct_patterns(&in, patterns);

    /* A fixed key, so that an input always takes the same path. */
    static const struct hash_key key = {{1}};
    struct glob_index *index = glob_index_new(&key);
    for (struct pattern *pattern = patterns; pattern < patterns + count; pattern++) {
        pattern->should_be_found = reference_match(pattern->bytes, text);
        CHECK(glob_match(pattern->bytes, text) == pattern->should_be_found);
        glob_index_add(index, pattern->bytes, pattern);
    }
    for (struct pattern *pattern = patterns; pattern < patterns + count; pattern++) {
        check_index(index, patterns, count, text);
        glob_index_remove(index, pattern->bytes, pattern);
        free((void *)pattern->bytes.data);
        pattern->should_be_found = false;
    }
    glob_index_free(index);
    free((void *)text.data);
    return 0;
}
