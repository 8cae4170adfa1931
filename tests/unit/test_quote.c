#include "common/base.h"
#include "common/quote.h"
#include "tests/testing.h"

static void test_printable_text_is_only_wrapped(void **state UNUSED)
{
    assert_string_equal(quote(SLICE("news ~%s")).text, "\"news ~%s\"");
    assert_string_equal(quote(SLICE("")).text, "\"\"");
}

static void test_nothing_can_end_the_quote_or_the_line(void **state UNUSED)
{
    assert_string_equal(quote(SLICE("\"\\")).text, "\"\\\"\\\\\"");
    assert_string_equal(quote(SLICE("\r\n\0\x1b\x7f\xff")).text,
                        "\"\\x0d\\x0a\\x00\\x1b\\x7f\\xff\"");
}

static void test_long_text_is_cut_between_escapes(void **state UNUSED)
{
    static const char ending[] = "\\xff\"...";
    char bytes[1000];
    for (size_t shift = 0; shift < strlen("\\xff"); shift++) {
        memset(bytes, 0xff, sizeof(bytes));
        memset(bytes, 'a', shift);
        struct quoted quoted = quote((struct slice){bytes, sizeof(bytes)});
        size_t size = strnlen(quoted.text, sizeof(quoted.text));
        assert_in_range(size, sizeof(quoted.text) / 2, sizeof(quoted.text) - 1);
        assert_string_equal(quoted.text + size - strlen(ending), ending);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_printable_text_is_only_wrapped),
        cmocka_unit_test(test_nothing_can_end_the_quote_or_the_line),
        cmocka_unit_test(test_long_text_is_cut_between_escapes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
