#include "server/pubsub/tally.h"
#include "tests/testing.h"

/* `expected` has a bar behind each name. */
static void assert_names(const struct tally *tally, size_t index, const char *expected)
{
    struct buffer joined = {0};
    struct slice name;
    for (struct slice names = buffer_slice(&tally->names); tally_next_name(&names, index, &name);)
        buffer_printf(&joined, "%.*s|", (int)name.size, name.data);
    assert_slice_equal(buffer_slice(&joined), expected);
    buffer_fini(&joined);
}

static void add_over_the_bus(struct tally *sum, const struct tally *tally, size_t size)
{
    struct buffer encoded = {0};
    tally_encode(tally, &encoded);
    encode_bytes(&encoded, SLICE("a field of a later release"));
    tally_add_encoded(sum, buffer_slice(&encoded), size);
    buffer_fini(&encoded);
}

static void test_counts_add_up_over_the_bus_in_runs_of_any_length(void **state UNUSED)
{
    unsigned seed = test_seed();
    struct tally tally = {0};
    for (int run = 0; run < 100; run++) {
        uint32_t count = (uint32_t)test_random(&seed, 100000);
        for (size_t left = 1 + test_random(&seed, run % 2 ? 3 : 800); left > 0; left--)
            tally_push(&tally, count);
    }

    struct tally sum = {0};
    add_over_the_bus(&sum, &tally, tally_size(&tally));
    add_over_the_bus(&sum, &tally, tally_size(&tally));

    assert_int_equal(tally_size(&sum), tally_size(&tally));
    for (size_t i = 0; i < tally_size(&sum); i++)
        assert_int_equal(tally_counts(&sum)[i], 2 * tally_counts(&tally)[i]);
    tally_fini(&tally);
    tally_fini(&sum);
}

static void test_only_the_counts_asked_for_and_present_are_added(void **state UNUSED)
{
    struct tally sum = {0};
    struct tally shorter = {0};
    for (uint32_t i = 1; i <= 4; i++)
        tally_push(&sum, i);
    for (uint32_t i = 1; i <= 3; i++)
        tally_push(&shorter, 10 * i);

    tally_add_counts(&sum, &shorter, 2, 2);
    tally_add_counts(&sum, &shorter, 0, 1);
    tally_add_counts(&sum, &(struct tally){0}, 0, 4);

    assert_memory_equal(tally_counts(&sum), ((uint32_t[]){11, 2, 33, 4}), sum.counts.size);
    tally_fini(&sum);
    tally_fini(&shorter);
}

static void test_names_stay_with_their_record(void **state UNUSED)
{
    struct tally tally = {0};
    tally_push_name(&tally, SLICE("a"));
    tally_push_name(&tally, SLICE(""));
    tally_push(&tally, 0);
    tally_push(&tally, 0);
    tally_push_name(&tally, SLICE("b"));
    tally_push(&tally, 0);

    struct tally sum = {0};
    add_over_the_bus(&sum, &tally, 3);
    tally_take_names(&sum, &tally);

    assert_names(&sum, 0, "a||a||");
    assert_names(&sum, 1, "");
    assert_names(&sum, 2, "b|b|");
    assert_int_equal(sum.failure, TALLY_WHOLE);
    tally_fini(&tally);
    tally_fini(&sum);
}

static void test_an_overflow_is_passed_on(void **state UNUSED)
{
    struct tally tally = {0};
    assert_false(tally_push_name(&tally, (struct slice){"", TALLY_MAX_NAMES_SIZE + 1}));
    assert_false(tally_push_name(&tally, SLICE("short")));

    struct tally of_workers = {0};
    struct tally of_members = {0};
    tally_take_names(&of_workers, &tally);
    add_over_the_bus(&of_members, &tally, 1);

    assert_int_equal(of_workers.failure, TALLY_TOO_LARGE);
    assert_int_equal(of_members.failure, TALLY_TOO_LARGE);
    tally_fini(&of_members);
}

static void test_an_answer_that_is_cut_short_or_too_long_stays_in_bounds(void **state UNUSED)
{
    struct tally tally = {0};
    tally_push_name(&tally, SLICE("name"));
    for (uint32_t i = 0; i < 600; i++)
        tally_push(&tally, 7);
    struct buffer encoded = {0};
    tally_encode(&tally, &encoded);

    for (size_t size = 0; size <= encoded.size; size++) {
        struct tally sum = {0};
        tally_add_encoded(&sum, (struct slice){encoded.data, size}, 2);
        assert_int_equal(tally_size(&sum), 2);
        assert_true(tally_counts(&sum)[1] == 0 || tally_counts(&sum)[1] == 7);
        tally_fini(&sum);
    }
    buffer_fini(&encoded);
    tally_fini(&tally);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_counts_add_up_over_the_bus_in_runs_of_any_length),
        cmocka_unit_test(test_only_the_counts_asked_for_and_present_are_added),
        cmocka_unit_test(test_names_stay_with_their_record),
        cmocka_unit_test(test_an_overflow_is_passed_on),
        cmocka_unit_test(test_an_answer_that_is_cut_short_or_too_long_stays_in_bounds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
