#include <errno.h>

#include "common/memory.h"
#include "server/resp/parser.h"
#include "tests/testing.h"

static const struct resp_limits small = {
    .max_arguments = 4, .max_argument_size = 16, .max_request_size = 64};
static const struct resp_limits large = {
    .max_arguments = KIB, .max_argument_size = MIB, .max_request_size = MIB};

static int set_up(void **state)
{
    *state = NEW(struct request);
    return 0;
}

static int tear_down(void **state)
{
    request_fini(*state);
    free(*state);
    return 0;
}

static ssize_t parse(struct request *request, struct slice input, const struct resp_limits *limits)
{
    return resp_parse(request, &(struct resp_progress){0}, input, limits);
}

/* `expected` has a bar behind each argument. */
static void assert_arguments(const struct request *request, const char *expected)
{
    struct buffer joined = {0};
    for (size_t i = 0; i < request->count; i++) {
        buffer_append(&joined, request->arguments[i]);
        buffer_append(&joined, SLICE("|"));
    }
    assert_slice_equal(buffer_slice(&joined), expected);
    buffer_fini(&joined);
}

static void test_a_request_reads_the_same_wherever_it_is_split(void **state)
{
    static const struct {
        const char *input;
        const char *arguments;
    } cases[] = {
        {"*3\r\n$7\r\nPUBLISH\r\n$0\r\n\r\n$12\r\n\r\n$1\r\n*2\r\nxy\r\n",
         "PUBLISH||\r\n$1\r\n*2\r\nxy|"},
        {"*0\r\n", ""},
        {"*-1\r\n", ""},
        {" \r\n", ""},
        {"PING\n", "PING|"},
        {"  one\t two \r\n", "one|two|"},
        {"\"a b\" '' x\"y z\"\r\n", "a b||xy z|"},
        {"\"\\x41\\xZ\\n\\t\\\"\\q\"\r\n", "AxZ\n\t\"q|"},
        {"'\\'\\n'\r\n", "'\\n|"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice input = slice_of(cases[i].input);
        for (size_t split = 0; split < input.size; split++) {
            struct resp_progress progress = {0};
            struct slice front = {input.data, split};
            assert_int_equal(resp_parse(*state, &progress, front, &small), 0);
            assert_int_equal(resp_parse(*state, &progress, input, &small), input.size);
            assert_arguments(*state, cases[i].arguments);
        }
    }
}

static void test_only_the_first_request_is_taken_and_it_stays_in_place(void **state)
{
    struct request *request = *state;
    struct slice input = SLICE("*1\r\n$3\r\na\0b\r\n*1\r\n$4\r\nPING\r\n");

    assert_int_equal(parse(request, input, &small), 13);

    assert_int_equal(request->count, 1);
    assert_ptr_equal(request->arguments[0].data, input.data + 8);
    assert_int_equal(request->arguments[0].size, 3);
}

static void test_sizes_of_any_number_of_digits_are_read(void **state)
{
    struct request *request = *state;
    static const size_t sizes[] = {0, 9, 10, 99, 100, 999, 1000, 9999, 10000, 123456};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct buffer input = {0};
        buffer_printf(&input, "*1\r\n$%zu\r\n%*s\r\n", sizes[i], (int)sizes[i], "");
        assert_int_equal(parse(request, buffer_slice(&input), &large), input.size);
        assert_int_equal(request->arguments[0].size, sizes[i]);
        buffer_fini(&input);
    }
}

static void test_bad_input_is_refused_with_its_cause(void **state)
{
    struct request *request = *state;
    static const struct {
        const char *input;
        int error;
        const char *cause;
    } cases[] = {
        {"*x\r\n", -EPROTO, "invalid multibulk length"},
        {"*1\rx", -EPROTO, "invalid multibulk length"},
        {"*111111111111111111111111111", -EPROTO, "invalid multibulk length"},
        {"*1\r\n:1\r\n", -EPROTO, "expected '$', got ':'"},
        {"*1\r\n$-1\r\n", -EPROTO, "invalid bulk length"},
        {"*1\r\n$01\r\nx\r\n", -EPROTO, "invalid bulk length"},
        {"*1\r\n$9223372036854775808\r\n", -EPROTO, "invalid bulk length"},
        {"*1\r\n$1\r\nxy\r\n", -EPROTO, "expected CRLF"},
        {"\"open\r\n", -EPROTO, "unbalanced quotes"},
        {"'shut'early\r\n", -EPROTO, "unbalanced quotes"},
        {"*5\r\n", -E2BIG, "4 arguments"},
        {"*1\r\n$17\r\n", -E2BIG, "16 bytes"},
        {"*1\r\n$9223372036854775807\r\n", -E2BIG, "16 bytes"},
        {"seventeen-letters\r\n", -E2BIG, "16 bytes"},
        {"*4\r\n$16\r\nsixteen--letters\r\n$16\r\nsixteen--letters\r\n$16\r\nsixteen--le", -E2BIG,
         "64 bytes"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(parse(request, slice_of(cases[i].input), &small), cases[i].error);
        assert_non_null(strstr(request->error, cases[i].cause));
    }
}

static void test_an_inline_request_may_fill_its_limit_and_no_more(void **state)
{
    struct buffer input = {0};
    buffer_printf(&input, "%*s\n", (int)RESP_MAX_INLINE_SIZE, "PING");
    struct slice line = buffer_slice(&input);

    assert_int_equal(parse(*state, line, &large), -E2BIG);
    slice_take(&line, 1);
    assert_int_equal(parse(*state, line, &large), RESP_MAX_INLINE_SIZE);
    assert_arguments(*state, "PING|");
    buffer_fini(&input);
}

static void test_an_announced_count_reserves_nothing(void **state)
{
    struct request *request = *state;
    assert_int_equal(parse(request, SLICE("*1000\r\n$1000000\r\n"), &large), 0);
    assert_int_equal(request->capacity + request->unquoted.capacity, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_a_request_reads_the_same_wherever_it_is_split, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_only_the_first_request_is_taken_and_it_stays_in_place,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_sizes_of_any_number_of_digits_are_read, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_bad_input_is_refused_with_its_cause, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_an_inline_request_may_fill_its_limit_and_no_more,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_an_announced_count_reserves_nothing, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
