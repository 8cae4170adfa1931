#include "common/glob.h"
#include "common/quote.h"
#include "tests/glob_reference.h"
#include "tests/unit/random_glob.h"

#define assert_match(pattern, text) expect(SLICE(pattern), SLICE(text), true)
#define assert_no_match(pattern, text) expect(SLICE(pattern), SLICE(text), false)

static void expect(struct slice pattern, struct slice text, bool expected)
{
    if (glob_match(pattern, text) != expected || reference_match(pattern, text) != expected)
        fail_msg("%s should %smatch %s", quote(pattern).text, expected ? "" : "not ",
                 quote(text).text);
}

static void test_wildcards_stand_for_one_byte_or_many(void **state UNUSED)
{
    assert_match("channel.?*", "channel.1");
    assert_match("channel.?*", "channel.10");
    assert_no_match("channel.?*", "channel.");
    assert_match("a**b*", "ab");
    assert_match("*ab*abc", "aababcabc");
    assert_no_match("ab*bc", "abc");
    assert_no_match("news", "News");
    assert_match("a\0*\0?", "a\0b\0\0");
}

static void test_only_the_empty_pattern_matches_the_empty_text(void **state UNUSED)
{
    assert_match("", "");
    assert_no_match("*", "");
    assert_no_match("", "a");
}

static void test_backslash_escapes_unless_it_is_last(void **state UNUSED)
{
    assert_match("\\*\\?\\[\\a", "*?[a");
    assert_no_match("\\*", "a");
    assert_match("a\\", "a\\");
    assert_no_match("a\\", "a");
    assert_match("[\\]]", "]");
    assert_match("[\\", "\\");
    assert_no_match("[\\a-c]", "b");
}

static void test_classes_list_bytes_and_ranges(void **state UNUSED)
{
    assert_match("[a-cx][a-cx]", "bx");
    assert_no_match("[a-cx]", "d");
    assert_match("[^a]", "b");
    assert_no_match("[^a]", "a");
    assert_no_match("[!a]", "b");
    assert_no_match("[*]", "a");
}

static void test_odd_classes_are_read_as_redis_reads_them(void **state UNUSED)
{
    assert_no_match("[", "[");
    assert_match("[ab", "b");
    assert_match("[^", "x");
    assert_no_match("[]", "]");
    assert_no_match("[]a]", "a");
    assert_match("[^]", "x");
    assert_match("[c-a]", "b");
    assert_match("[a-]", "_");
    assert_no_match("[a-]", "-");
    assert_match("[a-]x", "x");
    assert_match("[a-", "-");
}

static void test_ranges_order_bytes_as_signed(void **state UNUSED)
{
    assert_match("[\x80-\xff]", "\xe9");
    assert_match("[a-\xff]", "A");
    assert_no_match("[a-\xff]", "z");
    assert_no_match("[a-\xff]", "\xe9");
}

/* Whether `unit` repeated and then `ending` matches a run of a's. */
static bool repeated_matches(const char *unit, size_t count, const char *ending, size_t text_size)
{
    struct buffer pattern = {0};
    struct buffer text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_append(&pattern, slice_of(unit));
    buffer_append(&pattern, slice_of(ending));
    memset(buffer_extend(&text, text_size), 'a', text_size);
    bool matches = glob_match(buffer_slice(&pattern), buffer_slice(&text));
    buffer_fini(&pattern);
    buffer_fini(&text);
    return matches;
}

/* A matcher that backtracks would never finish these. */
static void test_many_stars_are_answered(void **state UNUSED)
{
    assert_false(repeated_matches("a*", 40, "b", 900));
    assert_false(repeated_matches("[a]?*", 40, "b*", 900));
    assert_true(repeated_matches("a*", 40, "a", 900));
}

static void test_too_many_stars_match_nothing(void **state UNUSED)
{
    assert_true(repeated_matches("**a", GLOB_MAX_STARS, "*", 2000));
    assert_false(repeated_matches("*a", GLOB_MAX_STARS + 1, "", 2000));
}

static void test_outline_keeps_only_literals_and_wildcards(void **state UNUSED)
{
    struct buffer outline = {0};
    glob_outline(&outline, SLICE("a?[b*]\\*\\[**c*d*e"), 2);
    assert_slice_equal(buffer_slice(&outline), "a???[*c*");
    buffer_fini(&outline);
}

static void test_matcher_agrees_with_the_reference(void **state UNUSED)
{
    unsigned seed = test_seed();
    char pattern_room[10];
    char text_room[8];
    for (int round = 0; round < 100000; round++) {
        bool odd = round % 4 > 0;
        struct slice pattern = random_bytes(&seed, odd ? ODD_GLOB_BYTES : PLAIN_GLOB_BYTES,
                                            pattern_room, sizeof(pattern_room));
        struct slice text = random_bytes(&seed, odd ? ODD_TEXT_BYTES : PLAIN_TEXT_BYTES, text_room,
                                         sizeof(text_room));
        expect(pattern, text, reference_match(pattern, text));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_wildcards_stand_for_one_byte_or_many),
        cmocka_unit_test(test_only_the_empty_pattern_matches_the_empty_text),
        cmocka_unit_test(test_backslash_escapes_unless_it_is_last),
        cmocka_unit_test(test_classes_list_bytes_and_ranges),
        cmocka_unit_test(test_odd_classes_are_read_as_redis_reads_them),
        cmocka_unit_test(test_ranges_order_bytes_as_signed),
        cmocka_unit_test(test_many_stars_are_answered),
        cmocka_unit_test(test_too_many_stars_match_nothing),
        cmocka_unit_test(test_outline_keeps_only_literals_and_wildcards),
        cmocka_unit_test(test_matcher_agrees_with_the_reference),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
