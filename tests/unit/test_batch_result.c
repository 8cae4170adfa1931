#include "server/calls/batch_result.h"
#include "tests/testing.h"

/* `expected` has a bar behind each name. */
static void assert_names(const struct batch_result *result, size_t index, const char *expected)
{
    struct buffer joined = {0};
    struct slice name;
    for (struct slice names = buffer_slice(&result->names);
         batch_result_next_name(&names, index, &name);)
        buffer_printf(&joined, "%.*s|", (int)name.size, name.data);
    assert_slice_equal(buffer_slice(&joined), expected);
    buffer_fini(&joined);
}

static void add_over_the_bus(struct batch_result *sum, const struct batch_result *result,
                             size_t size)
{
    struct buffer encoded = {0};
    batch_result_encode(result, &encoded);
    encode_bytes(&encoded, SLICE("a field of a later release"));
    batch_result_add_encoded(sum, buffer_slice(&encoded), size);
    buffer_fini(&encoded);
}

static void test_counts_add_up_over_the_bus_in_runs_of_any_length(void **state UNUSED)
{
    unsigned seed = test_seed();
    struct batch_result result = {0};
    for (int run = 0; run < 100; run++) {
        uint32_t count = (uint32_t)test_random(&seed, 100000);
        for (size_t left = 1 + test_random(&seed, run % 2 ? 3 : 800); left > 0; left--)
            batch_result_push(&result, count);
    }

    struct batch_result sum = {0};
    add_over_the_bus(&sum, &result, batch_result_size(&result));
    add_over_the_bus(&sum, &result, batch_result_size(&result));

    assert_int_equal(batch_result_size(&sum), batch_result_size(&result));
    for (size_t i = 0; i < batch_result_size(&sum); i++)
        assert_int_equal(batch_result_counts(&sum)[i], 2 * batch_result_counts(&result)[i]);
    batch_result_fini(&result);
    batch_result_fini(&sum);
}

static void test_only_the_counts_asked_for_and_present_are_added(void **state UNUSED)
{
    struct batch_result sum = {0};
    struct batch_result shorter = {0};
    for (uint32_t i = 1; i <= 4; i++)
        batch_result_push(&sum, i);
    for (uint32_t i = 1; i <= 3; i++)
        batch_result_push(&shorter, 10 * i);

    batch_result_add_counts(&sum, &shorter, 2, 2);
    batch_result_add_counts(&sum, &shorter, 0, 1);
    batch_result_add_counts(&sum, &(struct batch_result){0}, 0, 4);

    assert_memory_equal(batch_result_counts(&sum), ((uint32_t[]){11, 2, 33, 4}), sum.counts.size);
    batch_result_fini(&sum);
    batch_result_fini(&shorter);
}

static void test_names_stay_with_their_record(void **state UNUSED)
{
    struct batch_result result = {0};
    batch_result_push_name(&result, SLICE("a"));
    batch_result_push_name(&result, SLICE(""));
    batch_result_push(&result, 0);
    batch_result_push(&result, 0);
    batch_result_push_name(&result, SLICE("b"));
    batch_result_push(&result, 0);

    struct batch_result sum = {0};
    add_over_the_bus(&sum, &result, 3);
    batch_result_take_names(&sum, &result);

    assert_names(&sum, 0, "a||a||");
    assert_names(&sum, 1, "");
    assert_names(&sum, 2, "b|b|");
    assert_int_equal(sum.failure, LISTING_WHOLE);
    batch_result_fini(&result);
    batch_result_fini(&sum);
}

static void test_an_overflow_is_passed_on(void **state UNUSED)
{
    struct batch_result result = {0};
    assert_false(
        batch_result_push_name(&result, (struct slice){"", BATCH_RESULT_MAX_NAMES_SIZE + 1}));
    assert_false(batch_result_push_name(&result, SLICE("short")));

    struct batch_result of_workers = {0};
    struct batch_result of_members = {0};
    batch_result_take_names(&of_workers, &result);
    add_over_the_bus(&of_members, &result, 1);

    assert_int_equal(of_workers.failure, LISTING_TOO_LARGE);
    assert_int_equal(of_members.failure, LISTING_TOO_LARGE);
    batch_result_fini(&of_members);
}

static void test_an_answer_that_is_cut_short_or_too_long_stays_in_bounds(void **state UNUSED)
{
    struct batch_result result = {0};
    batch_result_push_name(&result, SLICE("name"));
    for (uint32_t i = 0; i < 600; i++)
        batch_result_push(&result, 7);
    struct buffer encoded = {0};
    batch_result_encode(&result, &encoded);

    for (size_t size = 0; size <= encoded.size; size++) {
        struct batch_result sum = {0};
        batch_result_add_encoded(&sum, (struct slice){encoded.data, size}, 2);
        assert_int_equal(batch_result_size(&sum), 2);
        assert_true(batch_result_counts(&sum)[1] == 0 || batch_result_counts(&sum)[1] == 7);
        batch_result_fini(&sum);
    }
    buffer_fini(&encoded);
    batch_result_fini(&result);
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
