#include "server/store/queue_growth.h"
#include "tests/testing.h"

static double measure(struct queue_growth *growth, uint64_t list, uint64_t length)
{
    return queue_growth_measure(growth, record_key_of('k', list, 0), length);
}

static void test_lists_that_grow_shrink_and_stand_still_are_told_apart(void **state UNUSED)
{
    struct queue_growth growth = {0};
    for (uint64_t second = 1; second <= 30; second++) {
        queue_growth_start_pass(&growth, second * SECOND_US);
        float is_known = second > 1 ? 1.0F : 0.0F;
        assert_float_equal(measure(&growth, 1, 1000000), 0, 0);
        assert_float_equal(measure(&growth, 2, 3 * second), 3 * is_known, 1e-6);
        assert_float_equal(measure(&growth, 3, 100 - 2 * second), -2 * is_known, 1e-6);
    }
    queue_growth_fini(&growth);
}

static void test_a_new_list_has_grown_from_nothing_for_two_periods_at_most(void **state UNUSED)
{
    struct queue_growth growth = {0};
    queue_growth_start_pass(&growth, SECOND_US);
    queue_growth_start_pass(&growth, 3 * SECOND_US);
    assert_float_equal(measure(&growth, 1, 10), 5, 1e-6);
    double rate = 0;
    for (uint64_t us = SECOND_US; us <= 2 * QUEUE_GROWTH_PERIOD_US; us += SECOND_US) {
        queue_growth_start_pass(&growth, 3 * SECOND_US + us);
        rate = measure(&growth, 1, 10);
    }
    assert_float_equal(rate, 0, 0);
    queue_growth_fini(&growth);
}

static void test_lists_beyond_the_limit_are_not_taken_for_new_ones(void **state UNUSED)
{
    struct queue_growth growth = {0};
    for (uint64_t second = 1; second <= 2; second++) {
        queue_growth_start_pass(&growth, second * SECOND_US);
        for (uint64_t list = 0; list < QUEUE_GROWTH_MAX_LISTS + 10; list++)
            assert_float_equal(measure(&growth, list, 5), 0, 0);
    }
    assert_int_equal(growth.newer.count, QUEUE_GROWTH_MAX_LISTS);
    queue_growth_fini(&growth);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lists_that_grow_shrink_and_stand_still_are_told_apart),
        cmocka_unit_test(test_a_new_list_has_grown_from_nothing_for_two_periods_at_most),
        cmocka_unit_test(test_lists_beyond_the_limit_are_not_taken_for_new_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
