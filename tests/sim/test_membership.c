/* Joining, leaving and coming back. */
#include "tests/sim/story.h"

static void test_one_seed_is_enough_to_be_counted_by_all_at_once(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 3);

    assert_in_range(start_and_join(sim, NODE_D, 1U << NODE_B), 1, 10);
    sim_subscribe(sim, NODE_D);

    const struct sim_message *from_a = sim_publish(sim, NODE_A);
    const struct sim_message *from_c = sim_publish(sim, NODE_C);
    sim_settle(sim);
    assert_int_equal(from_a->count, 1);
    assert_int_equal(from_c->count, 1);
}

static void test_seed_that_is_itself_starting_does_not_end_the_wait(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 2);
    sim_crash(sim, NODE_A);
    sim_advance_ms(sim, 10);
    sim_settings(sim, NODE_A)->seeds = 0;
    sim_start(sim, NODE_A);

    start_and_join(sim, NODE_C, 1U << NODE_A);

    assert_int_equal(sim_publish_and_wait(sim, NODE_C)->count, 1);
}

static void test_node_whose_seeds_are_down_serves_after_half_a_second(void **state)
{
    struct sim *sim = *state;
    assert_in_range(start_and_join(sim, NODE_A, 1U << NODE_A | 1U << NODE_B), 500, 560);
    assert_int_equal(sim_status(sim, NODE_A).members_in_step, 1);
}

static void test_frozen_member_holds_a_new_node_for_three_seconds(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    sim_freeze(sim, NODE_B);

    assert_in_range(start_and_join(sim, NODE_C, 1U << NODE_A), 3000, 3060);
}

static void test_first_meeting_replays_what_was_published_before_it(void **state)
{
    struct sim *sim = *state;
    sim_partition(sim, NODE_A, NODE_B);
    start_and_join(sim, NODE_A, 0);
    start_and_join(sim, NODE_B, 1U << NODE_A);
    struct sim_client *reader = sim_subscribe(sim, NODE_B);
    const struct sim_message *message = sim_publish_and_wait(sim, NODE_A);

    heal_and_settle(sim);

    assert_next_message(reader, message);
}

static void test_nodes_bound_to_a_wildcard_find_each_other_through_one_seed(void **state)
{
    struct sim *sim = *state;
    for (enum node node = NODE_A; node <= NODE_C; node++) {
        sim_settings(sim, node)->binds_wildcard = true;
        start_and_join(sim, node, 1U << NODE_A);
    }
    assert_int_equal(sim_status(sim, NODE_B).members_in_step, 3);
}

static void test_nodes_with_different_timeouts_stay_in_step(void **state)
{
    struct sim *sim = *state;
    sim_settings(sim, NODE_A)->member_timeout_us = 100 * MILLISECOND_US;
    sim_settings(sim, NODE_C)->member_timeout_us = 20 * SECOND_US;
    start_with_reader(sim, 3);

    sim_advance_ms(sim, 3 * MINUTE_MS);

    for (enum node node = NODE_A; node <= NODE_C; node++) {
        assert_int_equal(sim_status(sim, node).times_lagging, 0);
        assert_int_equal(sim_publish_and_wait(sim, node)->count, 1);
    }
}

static void test_restarted_node_replaces_its_predecessor(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    sim_crash(sim, NODE_B);

    assert_in_range(start_and_join(sim, NODE_B, 1U << NODE_A), 1, 10);
    assert_int_equal(sim_count_log(sim, NODE_A, "another process has its address"), 1);
}

static void test_node_comes_back_at_a_new_address(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 3);
    sim_crash(sim, NODE_C);
    sim_move(sim, NODE_C);

    start_and_join(sim, NODE_C, 1U << NODE_A);
    sim_subscribe(sim, NODE_C);

    assert_int_equal(sim_publish_and_wait(sim, NODE_B)->count, 1);
    sim_check_memory(sim);
}

static void test_long_partition_heals_though_the_only_seed_has_gone(void **state)
{
    struct sim *sim = *state;
    start_and_join(sim, NODE_A, 0);
    start_and_join(sim, NODE_B, 1U << NODE_A);
    start_and_join(sim, NODE_C, 1U << NODE_A);
    sim_leave(sim, NODE_A);
    sim_partition(sim, NODE_B, NODE_C);
    sim_advance_ms(sim, 5 * MINUTE_MS);

    heal_and_settle(sim);

    assert_int_equal(sim_status(sim, NODE_B).members_in_step, 2);
}

static void test_leaving_node_first_brings_a_lagging_member_up_to_date(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    sim_route(sim, NODE_A, NODE_B)->drop_percent = 100;
    const struct sim_message *message = sim_publish_and_wait(sim, NODE_A);

    sim_leave(sim, NODE_A);
    sim_advance_ms(sim, MEMBER_TIMEOUT_MS);
    heal_and_settle(sim);

    assert_false(sim_is_running(sim, NODE_A));
    assert_true(reader->is_connected);
    assert_next_message(reader, message);
}

static void test_leaving_is_quick_and_makes_nobody_lag(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 3);

    sim_leave(sim, NODE_C);
    sim_advance_ms(sim, 5);

    assert_false(sim_is_running(sim, NODE_C));
    assert_int_equal(sim_count_log(sim, NODE_A, "said goodbye"), 1);
    assert_int_equal(sim_status(sim, NODE_A).times_lagging, 0);
}

static void test_frozen_member_cannot_keep_a_node_from_leaving(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    sim_freeze(sim, NODE_B);
    sim_publish(sim, NODE_A);

    sim_leave(sim, NODE_A);
    sim_advance_ms(sim, 6200);

    assert_false(sim_is_running(sim, NODE_A));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_one_seed_is_enough_to_be_counted_by_all_at_once),
        STORY(test_seed_that_is_itself_starting_does_not_end_the_wait),
        STORY(test_node_whose_seeds_are_down_serves_after_half_a_second),
        STORY(test_frozen_member_holds_a_new_node_for_three_seconds),
        STORY(test_first_meeting_replays_what_was_published_before_it),
        STORY(test_nodes_bound_to_a_wildcard_find_each_other_through_one_seed),
        STORY(test_nodes_with_different_timeouts_stay_in_step),
        STORY(test_restarted_node_replaces_its_predecessor),
        STORY(test_node_comes_back_at_a_new_address),
        STORY(test_long_partition_heals_though_the_only_seed_has_gone),
        STORY(test_leaving_node_first_brings_a_lagging_member_up_to_date),
        STORY(test_leaving_is_quick_and_makes_nobody_lag),
        STORY(test_frozen_member_cannot_keep_a_node_from_leaving),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
