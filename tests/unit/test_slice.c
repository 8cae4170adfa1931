#include <errno.h>

#include "common/base.h"
#include "common/slice.h"
#include "tests/testing.h"

static int64_t integer_of(struct slice text)
{
    int64_t value = 1;
    assert_int_equal(slice_to_integer(text, &value), 0);
    return value;
}

static void test_equality_looks_past_nuls(void **state UNUSED)
{
    assert_true(slice_equal(SLICE("a\0b"), SLICE("a\0b")));
    assert_false(slice_equal(SLICE("a\0b"), SLICE("a\0c")));
    assert_false(slice_equal(SLICE("a"), SLICE("a\0")));
    assert_true(slice_equal((struct slice){0}, SLICE("")));
}

static void test_words_match_whole_in_any_case(void **state UNUSED)
{
    assert_true(slice_is_word(SLICE("PiNg"), "ping"));
    assert_false(slice_is_word(SLICE("pin"), "ping"));
    assert_false(slice_is_word(SLICE("pong"), "ping"));
    assert_false(slice_is_word(SLICE("ping\0"), "ping"));
}

static void test_integers_are_read_to_both_extremes(void **state UNUSED)
{
    assert_int_equal(integer_of(SLICE("0")), 0);
    assert_int_equal(integer_of(SLICE("-10")), -10);
    assert_int_equal(integer_of((struct slice){"123", 2}), 12);
    assert_int_equal(integer_of(SLICE("9223372036854775807")), INT64_MAX);
    assert_int_equal(integer_of(SLICE("-9223372036854775808")), INT64_MIN);
}

static void test_integers_have_one_spelling(void **state UNUSED)
{
    static const char *const refused[] = {"",   "-",  "-0",  "01",  "+1",
                                          " 1", "1 ", "1.0", "--1", "9:"};
    int64_t value;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_int_equal(slice_to_integer(slice_of(refused[i]), &value), -EINVAL);
}

static void test_integers_that_overflow_are_refused(void **state UNUSED)
{
    int64_t value;
    assert_int_equal(slice_to_integer(SLICE("9223372036854775808"), &value), -EINVAL);
    assert_int_equal(slice_to_integer(SLICE("-9223372036854775809"), &value), -EINVAL);
    assert_int_equal(slice_to_integer(SLICE("18446744073709551617"), &value), -EINVAL);
}

static void test_taken_front_is_copied_with_a_terminator(void **state UNUSED)
{
    struct slice rest = SLICE("headtail");
    char *front = slice_to_string(slice_take(&rest, 4));
    assert_string_equal(front, "head");
    assert_slice_equal(rest, "tail");
    free(front);
}

static void test_every_byte_of_every_size_is_copied_and_compared(void **state UNUSED)
{
    char original[3 * SLICE_SHORT_SIZE];
    for (size_t i = 0; i < sizeof(original); i++)
        original[i] = (char)(i + 1);
    for (size_t size = 0; size < sizeof(original); size++) {
        char copy[sizeof(original)] = {0};
        struct slice bytes = {original, size};
        assert_ptr_equal(slice_copy(copy, bytes), copy + size);
        assert_int_equal(strlen(copy), size);
        assert_true(memcmp(copy, original, size) == 0);
        assert_true(slice_equal((struct slice){copy, size}, bytes));
        for (size_t i = 0; i < size; i++) {
            copy[i] = 0;
            assert_false(slice_equal((struct slice){copy, size}, bytes));
            copy[i] = original[i];
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_equality_looks_past_nuls),
        cmocka_unit_test(test_every_byte_of_every_size_is_copied_and_compared),
        cmocka_unit_test(test_words_match_whole_in_any_case),
        cmocka_unit_test(test_integers_are_read_to_both_extremes),
        cmocka_unit_test(test_integers_have_one_spelling),
        cmocka_unit_test(test_integers_that_overflow_are_refused),
        cmocka_unit_test(test_taken_front_is_copied_with_a_terminator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
