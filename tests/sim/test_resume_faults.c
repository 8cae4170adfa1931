/* Resuming when connections overlap, nodes are out of step, or several things fail at once. */
#include "tests/sim/resume/story.h"

static void test_fresh_start_is_told_whenever_the_connection_breaks(void **state)
{
    struct sim *sim = *state;
    subscribers_begin(sim)->window_us = 3 * SECOND_US;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(CHANNEL_A1));
    sim_route(sim, NODE_A, NODE_B)->delay_us = 10 * MILLISECOND_US;
    for (uint64_t lasts_ms = 1; lasts_ms < 25; lasts_ms++) {
        uint64_t told = subscribers_total(sim, STAT_RESUME_FAILED_WINDOW);
        subscriber_reset(subscriber);
        sim_advance_ms(sim, 4000);

        subscriber_connect(subscriber, NODE_B);
        subscriber_subscribe(subscriber, ONLY(CHANNEL_A1));
        sim_advance_ms(sim, lasts_ms);
        subscriber_reset(subscriber);
        come_back(sim, subscriber, NODE_B, ONLY(CHANNEL_A1));
        subscribers_settle(sim);

        assert_true(subscribers_total(sim, STAT_RESUME_FAILED_WINDOW) > told);
    }
}

static void
test_command_that_waited_on_a_frozen_node_does_not_cost_the_next_connection_its_place(void **state)
{
    struct sim *sim = *state;
    subscribers_begin(sim)->window_us = 5 * SECOND_US;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 3, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    subscriber_connect(subscriber, NODE_B);
    sim_freeze(sim, NODE_B);
    subscriber_subscribe(subscriber, ONLY(CHANNEL_A1));
    sim_advance_ms(sim, 1500);
    subscriber_vanish(subscriber, 2 * SECOND_US);
    come_back(sim, subscriber, NODE_C, ONLY(CHANNEL_A1));

    sim_thaw(sim, NODE_B);
    sim_advance_ms(sim, 15000);
    subscriber_reset(subscriber);
    const struct publication *missed = say(sim, NODE_A, CHANNEL_A1, 50);
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));

    assert_int_equal(subscriber_count(subscriber, missed), 1);
}

static void test_topic_that_expired_while_its_subscriber_had_others_is_told(void **state)
{
    struct sim *sim = *state;
    subscribers_begin(sim)->window_us = 5 * SECOND_US;
    unsigned topics = ONLY(CHANNEL_A1) | ONLY(PATTERN_1);
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, topics);
    subscriber_reset(subscriber);
    sim_advance_ms(sim, 4500);

    come_back(sim, subscriber, NODE_B, ONLY(CHANNEL_A1));
    sim_advance_ms(sim, 1500);
    subscriber_subscribe(subscriber, ONLY(PATTERN_1));
    sim_advance_ms(sim, 50);

    assert_int_equal(subscribers_total(sim, STAT_RESUME_FAILED_WINDOW), 1);
}

static void test_fresh_start_on_a_node_that_is_catching_up_gets_no_old_messages(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *other = start_with_subscriber(sim, 3, ONLY(CHANNEL_B1));
    struct sim_subscriber *subscriber = subscriber_new(sim);
    sim_route(sim, NODE_B, NODE_A)->drop_percent = 100;
    const struct publication *old = say(sim, NODE_B, CHANNEL_A1, 1500);

    sim_route(sim, NODE_C, NODE_A)->delay_us = 400 * MILLISECOND_US;
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));
    sim_route(sim, NODE_B, NODE_A)->drop_percent = 0;
    sim_advance_ms(sim, 2000);
    heal_and_settle(sim);
    subscribers_settle(sim);

    assert_true(subscriber_is_connected(other));
    assert_int_equal(subscriber_count(subscriber, old), 0);
}

static void test_quit_that_was_held_up_between_nodes_spares_the_next_connection(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    sim_advance_ms(sim, 50);
    sim_partition(sim, NODE_A, NODE_B);
    sim_advance_ms(sim, 1500);
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));
    subscriber_quit(subscriber);
    sim_advance_ms(sim, 50);
    come_back(sim, subscriber, NODE_B, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    const struct publication *missed = say(sim, NODE_B, CHANNEL_A1, 500);

    heal_and_settle(sim);
    come_back(sim, subscriber, NODE_B, ONLY(CHANNEL_A1));

    assert_int_equal(subscriber_count(subscriber, missed), 1);
}

static void test_holder_that_lost_the_first_batches_of_a_source_offers_no_part(void **state)
{
    struct sim *sim = *state;
    sim_settings(sim, NODE_B)->replay_log_size = 256;
    subscribers_begin(sim)->workers = 1;
    sim_start_cluster(sim, 2);
    struct sim_subscriber *subscriber = subscriber_new(sim);
    sim_route(sim, NODE_B, NODE_A)->drop_percent = 100;
    sim_route(sim, NODE_A, NODE_B)->drop_percent = 100;
    sim_advance_ms(sim, 1500);
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    for (int i = 0; i < 20; i++)
        say(sim, NODE_B, CHANNEL_A1, 10);

    heal_and_settle(sim);
    const struct publication *later = say(sim, NODE_B, CHANNEL_A1, 50);
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));

    assert_int_equal(subscriber_count(subscriber, later), 0);
    assert_int_equal(subscribers_total(sim, STAT_RESUME_FAILED_NOT_HELD), 1);
}

static void test_node_that_meets_a_source_late_does_not_repeat_what_was_replayed(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    const struct publication *missed = say(sim, NODE_B, CHANNEL_A1, 50);
    sim_partition(sim, NODE_B, NODE_C);
    start_and_join(sim, NODE_C, 1U << NODE_A);
    come_back(sim, subscriber, NODE_C, ONLY(CHANNEL_A1));
    sim_isolate(sim, NODE_C);
    subscriber_subscribe(subscriber, ONLY(CHANNEL_B1));
    sim_advance_ms(sim, 4000);

    heal_and_settle(sim);

    assert_int_equal(subscriber_count(subscriber, missed), 1);
}

static void test_loss_during_a_resume_is_not_passed_over(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    sim_route(sim, NODE_B, NODE_A)->drop_percent = 100;
    say(sim, NODE_B, CHANNEL_A1, 3000);
    for (int i = 0; i < 1500; i++)
        subscribers_publish(sim, NODE_A, CHANNEL_A1, KIB);
    sim_partition(sim, NODE_A, NODE_B);
    sim_crash(sim, NODE_B);
    sim_start(sim, NODE_B);
    sim_advance_ms(sim, 1000);

    /* So the replay is still under way. */
    subscriber_connect(subscriber, NODE_A);
    subscriber_stall(subscriber, 10 * SECOND_US);
    subscriber_subscribe(subscriber, ONLY(CHANNEL_A1));
    sim_advance_ms(sim, 50);
    sim_heal(sim);
    sim_advance_ms(sim, 5000);

    assert_false(subscriber_is_connected(subscriber));
}

static void test_source_that_only_a_holder_has_heard_is_not_taken_for_read(void **state)
{
    struct sim *sim = *state;
    subscribers_begin(sim)->workers = 1;
    sim_start_cluster(sim, 3);
    struct sim_subscriber *subscriber = subscriber_new(sim);
    sim_partition(sim, NODE_A, NODE_C);
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));
    sim_advance_ms(sim, 1500);
    const struct publication *missed = say(sim, NODE_C, CHANNEL_A1, 50);
    sim_route(sim, NODE_A, NODE_B)->is_cut = true;
    sim_advance_ms(sim, 4000);

    subscriber_reset(subscriber);
    sim_advance_ms(sim, 50);
    heal_and_settle(sim);
    come_back(sim, subscriber, NODE_B, ONLY(CHANNEL_A1));

    assert_int_equal(subscriber_count(subscriber, missed), 1);
}

static void test_loss_that_one_holder_knows_of_is_doubt_whichever_replays(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 3, ONLY(CHANNEL_A1));
    sim_isolate(sim, NODE_C);
    say(sim, NODE_C, CHANNEL_A1, 1500);
    sim_power_off(sim, NODE_C);
    /* So it gives the lost node up later than the other does. */
    sim_freeze(sim, NODE_B);
    sim_advance_ms(sim, 5000);
    sim_thaw(sim, NODE_B);
    while (subscriber_is_connected(subscriber))
        sim_advance_ms(sim, 10);

    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));

    assert_int_equal(subscribers_total(sim, STAT_RESUMED_DOUBT), 1);
}

static void test_fresh_start_after_an_overflow_can_be_resumed_at_once(void **state)
{
    struct sim *sim = *state;
    subscribers_begin(sim)->max_size = 8 * KIB;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    subscribers_publish(sim, NODE_A, CHANNEL_A1, 16 * KIB);
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));
    assert_int_equal(subscribers_total(sim, STAT_RESUME_FAILED_SIZE), 1);

    subscriber_reset(subscriber);
    const struct publication *missed = say(sim, NODE_A, CHANNEL_A1, 10);
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));

    assert_int_equal(subscriber_count(subscriber, missed), 1);
}

static void test_quit_that_waited_on_a_frozen_node_does_not_end_the_next_connection(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 3, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    subscriber_connect(subscriber, NODE_B);
    sim_freeze(sim, NODE_B);
    subscriber_subscribe(subscriber, ONLY(CHANNEL_A1));
    subscriber_quit(subscriber);
    sim_advance_ms(sim, 1500);
    subscriber_vanish(subscriber, 10 * SECOND_US);
    come_back(sim, subscriber, NODE_C, ONLY(CHANNEL_A1));
    sim_advance_ms(sim, 1500);

    sim_thaw(sim, NODE_B);
    sim_advance_ms(sim, 5000);
    sim_crash(sim, NODE_B);
    sim_advance_ms(sim, 50);
    subscriber_reset(subscriber);
    const struct publication *missed = say(sim, NODE_A, CHANNEL_A1, 50);
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));

    assert_int_equal(subscriber_count(subscriber, missed), 1);
}

static void test_subscription_that_only_a_node_out_of_reach_knew_is_told_on_healing(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(CHANNEL_A1));
    sim_isolate(sim, NODE_A);
    subscriber_subscribe(subscriber, ONLY(CHANNEL_B1));
    sim_advance_ms(sim, 1500);
    subscriber_reset(subscriber);
    come_back(sim, subscriber, NODE_B, ONLY(CHANNEL_A1) | ONLY(CHANNEL_B1));
    sim_advance_ms(sim, 1500);

    heal_and_settle(sim);

    assert_int_equal(sim_count_log(sim, NODE_A, "may have missed messages"), 1);
}

static void test_replay_comes_from_the_holder_that_has_most_of_a_lost_node(void **state)
{
    struct sim *sim = *state;
    subscribers_begin(sim)->workers = 1;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 3, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    sim_route(sim, NODE_C, NODE_A)->drop_percent = 100;
    const struct publication *known = say(sim, NODE_C, CHANNEL_A1, 1500);
    sim_route(sim, NODE_C, NODE_B)->drop_percent = 100;
    say(sim, NODE_C, CHANNEL_A1, 3000);
    sim_crash(sim, NODE_C);
    heal_and_settle(sim);
    sim_advance_ms(sim, 50);

    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));
    sim_advance_ms(sim, 3000);

    assert_int_equal(subscriber_count(subscriber, known), 1);
    assert_int_equal(subscribers_total(sim, STAT_RESUMED_DOUBT), 1);
}

static void test_source_that_the_chosen_holder_never_heard_is_not_passed_over(void **state)
{
    struct sim *sim = *state;
    subscribers_begin(sim)->workers = 1;
    sim_start_cluster(sim, 2);
    struct sim_subscriber *subscriber = subscriber_new(sim);
    sim_partition(sim, NODE_A, NODE_B);
    sim_advance_ms(sim, 1500);
    come_back(sim, subscriber, NODE_A, ONLY(CHANNEL_A1));
    subscriber_reset(subscriber);
    say(sim, NODE_B, CHANNEL_A1, 50);

    start_and_join(sim, NODE_C, 1U << NODE_A | 1U << NODE_B);
    come_back(sim, subscriber, NODE_C, ONLY(CHANNEL_A1));
    const struct publication *later = say(sim, NODE_B, CHANNEL_A1, 3000);

    assert_int_equal(subscriber_count(subscriber, later), 0);
    assert_false(subscriber_is_connected(subscriber));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_fresh_start_is_told_whenever_the_connection_breaks),
        STORY(
            test_command_that_waited_on_a_frozen_node_does_not_cost_the_next_connection_its_place),
        STORY(test_topic_that_expired_while_its_subscriber_had_others_is_told),
        STORY(test_fresh_start_on_a_node_that_is_catching_up_gets_no_old_messages),
        STORY(test_quit_that_was_held_up_between_nodes_spares_the_next_connection),
        STORY(test_holder_that_lost_the_first_batches_of_a_source_offers_no_part),
        STORY(test_node_that_meets_a_source_late_does_not_repeat_what_was_replayed),
        STORY(test_loss_during_a_resume_is_not_passed_over),
        STORY(test_source_that_only_a_holder_has_heard_is_not_taken_for_read),
        STORY(test_loss_that_one_holder_knows_of_is_doubt_whichever_replays),
        STORY(test_fresh_start_after_an_overflow_can_be_resumed_at_once),
        STORY(test_quit_that_waited_on_a_frozen_node_does_not_end_the_next_connection),
        STORY(test_subscription_that_only_a_node_out_of_reach_knew_is_told_on_healing),
        STORY(test_replay_comes_from_the_holder_that_has_most_of_a_lost_node),
        STORY(test_source_that_the_chosen_holder_never_heard_is_not_passed_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
