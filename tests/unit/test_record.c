#include "server/calls/record.h"
#include "server/pubsub/pubsub.h"
#include "tests/testing.h"

/* These bytes cross the bus, so whoever changes them must raise WIRE_VERSION. */
#define ENCODED "\0\2\4\0\0\0\n\0\0\0$4\r\nnews\r\n$10\r\nhello\r\nall\r\n"

static void test_record_has_its_released_encoding(void **state UNUSED)
{
    struct buffer out = {0};
    struct record record = {.function = PUBSUB_PUBLISH,
                            .kind = TOPIC_SHARD,
                            .name = SLICE("news"),
                            .body = SLICE("hello\r\nall")};
    record_append(&out, &record);
    assert_true(slice_equal(buffer_slice(&out), SLICE(ENCODED)));

    struct slice rest = buffer_slice(&out);
    assert_true(record_next(&rest, &record));
    assert_slice_equal(record.name, "news");
    assert_slice_equal(record.body, "hello\r\nall");
    assert_slice_equal(record.bulks, "$4\r\nnews\r\n$10\r\nhello\r\nall\r\n");
    assert_int_equal(rest.size, 0);
    buffer_fini(&out);
}

static void test_record_that_is_cut_short_or_oversize_is_refused(void **state UNUSED)
{
    struct record record;
    for (size_t size = 0; size < SLICE(ENCODED).size; size++)
        assert_false(record_next(&(struct slice){ENCODED, size}, &record));
    assert_false(record_next(&SLICE("\0\0\xff\xff\xff\xff\xff\xff\xff\xff$1\r\na\r\n"), &record));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_record_has_its_released_encoding),
        cmocka_unit_test(test_record_that_is_cut_short_or_oversize_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
