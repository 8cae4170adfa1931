/* What subscribers see when a node ends: they lack nothing that it answered, or they are closed. */
#include "tests/sim/story.h"

static void test_frozen_member_closes_its_subscribers_if_the_origin_ends_meanwhile(void **state)
{
    struct sim *sim = *state;
    for (int way = 0; way < 4; way++) {
        struct sim_client *reader =
            way == 0 ? start_with_reader(sim, 3) : sim_subscribe(sim, NODE_C);
        sim_freeze(sim, NODE_C);
        publish_steadily(sim, NODE_A, 2000, 10000, MILLISECOND_US);
        (way & 1 ? sim_leave : sim_crash)(sim, NODE_A);
        sim_advance_ms(sim, 7000);
        if (way & 2)
            start_and_join(sim, NODE_A, 1U << NODE_B);

        sim_thaw(sim, NODE_C);
        sim_publish(sim, NODE_B);
        sim_advance_ms(sim, 100);

        assert_false(reader->is_connected);
        if (!sim_is_running(sim, NODE_A))
            sim_start(sim, NODE_A);
        sim_settle(sim);
    }
}

static void test_lone_survivor_is_spared_by_its_lease(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    publish_steadily(sim, NODE_A, 100, 0, 100);

    sim_crash(sim, NODE_A);
    sim_advance_ms(sim, 2 * MINUTE_MS);

    assert_true(reader->is_connected);
}

static void test_lone_survivor_that_slept_through_the_end_cannot_tell(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    sim_freeze(sim, NODE_B);
    sim_crash(sim, NODE_A);
    sim_advance_ms(sim, 2 * MEMBER_TIMEOUT_MS);

    sim_thaw(sim, NODE_B);
    sim_advance_ms(sim, 100);

    assert_false(reader->is_connected);
}

static void test_member_that_was_cut_off_is_spared_by_the_word_of_another(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 3);
    sim_publish_and_wait(sim, NODE_A);
    sim_partition(sim, NODE_A, NODE_C);
    sim_advance_ms(sim, 10 * MEMBER_TIMEOUT_MS);

    sim_crash(sim, NODE_A);
    sim_advance_ms(sim, 2 * MINUTE_MS);

    assert_true(reader->is_connected);
}

static void test_member_that_was_cut_off_is_closed_at_once_by_the_word_of_another(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 3);
    sim_partition(sim, NODE_A, NODE_C);
    sim_publish_and_wait(sim, NODE_A);

    sim_crash(sim, NODE_A);
    sim_advance_ms(sim, 10);

    assert_false(reader->is_connected);
}

static void test_origin_that_loses_its_links_waits_before_it_answers_alone(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 2);
    sim_reset_link(sim, NODE_A, NODE_B, LINK_DIRECT);
    sim_advance_us(sim, 150);
    sim_partition(sim, NODE_A, NODE_B);

    const struct sim_message *message = sim_publish_and_wait(sim, NODE_A);

    assert_in_range(message->reply_us, MEMBER_TIMEOUT_US * 9 / 10, MEMBER_TIMEOUT_US);
}

static void test_origin_that_dies_behind_a_partition_closes_subscribers_when_it_heals(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 3);
    sim_isolate(sim, NODE_A);
    sim_publish_and_wait(sim, NODE_A);
    sim_crash(sim, NODE_A);
    sim_advance_ms(sim, 5 * MEMBER_TIMEOUT_MS);
    assert_true(reader->is_connected);

    sim_heal(sim);
    sim_advance_ms(sim, 5 * MEMBER_TIMEOUT_MS);

    assert_false(reader->is_connected);
}

static void test_machine_that_vanishes_closes_subscribers_once_after_a_minute(void **state)
{
    struct sim *sim = *state;
    struct sim_client *older = start_with_reader(sim, 3);
    sim_power_off(sim, NODE_A);
    sim_advance_ms(sim, MINUTE_MS + MEMBER_TIMEOUT_MS);
    assert_false(older->is_connected);

    struct sim_client *younger = sim_subscribe(sim, NODE_C);
    sim_advance_ms(sim, 5 * MINUTE_MS);

    assert_true(younger->is_connected);
}

static void test_origin_that_dies_after_it_was_given_up_closes_later_subscribers_too(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    sim_isolate(sim, NODE_A);
    sim_advance_ms(sim, 2 * MINUTE_MS);
    struct sim_client *reader = sim_subscribe(sim, NODE_B);
    sim_publish_and_wait(sim, NODE_A);
    sim_crash(sim, NODE_A);
    sim_move(sim, NODE_A);

    heal_and_settle(sim);

    assert_false(reader->is_connected);
}

static void test_origin_that_came_and_went_during_a_freeze_is_not_overlooked(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    sim_freeze(sim, NODE_B);
    sim_advance_ms(sim, 10 * MEMBER_TIMEOUT_MS);
    start_and_join(sim, NODE_C, 1U << NODE_A);
    sim_publish_and_wait(sim, NODE_C);
    sim_crash(sim, NODE_C);

    heal_and_settle(sim);

    assert_false(reader->is_connected);
}

static void test_node_killed_at_any_moment_of_joining_disconnects_nobody(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    sim_settings(sim, NODE_C)->seeds = 1U << NODE_A;

    for (uint64_t life_us = 0; life_us < 5000; life_us += 50) {
        sim_start(sim, NODE_C);
        sim_advance_us(sim, life_us);
        sim_crash(sim, NODE_C);
        sim_advance_ms(sim, 300);
    }
    sim_advance_ms(sim, 2 * MINUTE_MS);

    assert_true(reader->is_connected);
}

static void test_origin_that_came_and_went_with_no_witness_is_not_overlooked(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    sim_leave(sim, NODE_A);
    sim_advance_ms(sim, 1000);
    assert_true(reader->is_connected);
    sim_freeze(sim, NODE_B);
    start_and_join(sim, NODE_A, 1U << NODE_B);
    sim_publish_and_wait(sim, NODE_A);
    sim_crash(sim, NODE_A);

    sim_thaw(sim, NODE_B);
    sim_advance_ms(sim, 500);

    assert_false(reader->is_connected);
}

static void
test_node_that_started_behind_a_partition_does_not_overlook_what_ended_there(void **state)
{
    struct sim *sim = *state;
    start_and_join(sim, NODE_A, 0);
    sim_partition(sim, NODE_A, NODE_B);
    start_and_join(sim, NODE_B, 1U << NODE_A);
    struct sim_client *reader = sim_subscribe(sim, NODE_B);
    sim_publish_and_wait(sim, NODE_A);
    sim_advance_ms(sim, 100);
    sim_crash(sim, NODE_A);
    sim_start(sim, NODE_A);

    heal_and_settle(sim);

    assert_false(reader->is_connected);
}

static void test_machine_that_boots_late_disconnects_nobody(void **state)
{
    struct sim *sim = *state;
    sim_start(sim, NODE_C);
    sim_power_off(sim, NODE_C);
    start_and_join(sim, NODE_A, 7);
    start_and_join(sim, NODE_B, 7);
    struct sim_client *reader = sim_subscribe(sim, NODE_A);
    sim_advance_ms(sim, 5 * MINUTE_MS);

    start_and_join(sim, NODE_C, 7);
    sim_settle(sim);

    assert_true(reader->is_connected);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_frozen_member_closes_its_subscribers_if_the_origin_ends_meanwhile),
        STORY(test_lone_survivor_is_spared_by_its_lease),
        STORY(test_lone_survivor_that_slept_through_the_end_cannot_tell),
        STORY(test_member_that_was_cut_off_is_spared_by_the_word_of_another),
        STORY(test_member_that_was_cut_off_is_closed_at_once_by_the_word_of_another),
        STORY(test_origin_that_loses_its_links_waits_before_it_answers_alone),
        STORY(test_origin_that_dies_behind_a_partition_closes_subscribers_when_it_heals),
        STORY(test_machine_that_vanishes_closes_subscribers_once_after_a_minute),
        STORY(test_origin_that_dies_after_it_was_given_up_closes_later_subscribers_too),
        STORY(test_origin_that_came_and_went_during_a_freeze_is_not_overlooked),
        STORY(test_node_killed_at_any_moment_of_joining_disconnects_nobody),
        STORY(test_origin_that_came_and_went_with_no_witness_is_not_overlooked),
        STORY(test_node_that_started_behind_a_partition_does_not_overlook_what_ended_there),
        STORY(test_machine_that_boots_late_disconnects_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
