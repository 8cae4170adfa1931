#include <inttypes.h>
#include <stdio.h>

#include "server/resp/reply.h"
#include "tests/testing.h"

/* Also empties the buffer. */
static void assert_wrote(struct buffer *out, const char *expected)
{
    assert_slice_equal(buffer_slice(out), expected);
    buffer_fini(out);
}

static void assert_integer_is_as_printf_writes_it(int64_t number)
{
    char expected[32];
    snprintf(expected, sizeof(expected), ":%" PRId64 "\r\n", number);
    struct buffer out = {0};
    reply_integer((struct reply){&out, RESP2}, number);
    assert_wrote(&out, expected);
}

static void test_integers_of_every_length_and_sign(void **state UNUSED)
{
    for (int64_t power = INT64_C(1000000000000000000); power > 0; power /= 10) {
        assert_integer_is_as_printf_writes_it(power);
        assert_integer_is_as_printf_writes_it(power - 1);
        assert_integer_is_as_printf_writes_it(-power);
    }
    assert_integer_is_as_printf_writes_it(INT64_MAX);
    assert_integer_is_as_printf_writes_it(INT64_MIN);
}

static void write_each_type(struct reply reply)
{
    reply_status(reply, "OK");
    reply_string(reply, "a\r\nb");
    reply_array(reply, 12);
    reply_text(reply, SLICE("hi"));
    reply_null(reply);
    reply_null_array(reply);
    reply_set(reply, 1);
    reply_map(reply, 2);
    reply_push(reply, 3);
}

static void test_resp2_has_a_stand_in_for_each_type_of_resp3(void **state UNUSED)
{
    struct buffer out = {0};
    write_each_type((struct reply){&out, RESP3});
    assert_wrote(&out,
                 "+OK\r\n$4\r\na\r\nb\r\n*12\r\n=6\r\ntxt:hi\r\n_\r\n_\r\n~1\r\n%2\r\n>3\r\n");
    write_each_type((struct reply){&out, RESP2});
    assert_wrote(&out,
                 "+OK\r\n$4\r\na\r\nb\r\n*12\r\n$2\r\nhi\r\n$-1\r\n*-1\r\n*1\r\n*4\r\n*3\r\n");
}

static void test_an_error_stays_one_line_whatever_it_quotes(void **state UNUSED)
{
    struct buffer out = {0};
    reply_error((struct reply){&out, RESP2}, "ERR '%s'", "a\r\n+OK\x1b[m");
    assert_wrote(&out, "-ERR 'a  +OK [m'\r\n");

    reply_error((struct reply){&out, RESP2}, "ERR %10000s", "long");
    assert_in_range(out.size, 100, KIB);
    assert_memory_equal(out.data + out.size - 2, "\r\n", 2);
    buffer_fini(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_integers_of_every_length_and_sign),
        cmocka_unit_test(test_resp2_has_a_stand_in_for_each_type_of_resp3),
        cmocka_unit_test(test_an_error_stays_one_line_whatever_it_quotes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
