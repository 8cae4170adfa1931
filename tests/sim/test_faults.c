/* What publishers and subscribers see when a member or the network is ill. */
#include "tests/sim/story.h"

static void test_healed_link_replays_what_was_missed(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);

    sim_partition(sim, NODE_A, NODE_B);
    const struct sim_message *message = sim_publish(sim, NODE_A);
    sim_advance_ms(sim, 20 * MEMBER_TIMEOUT_MS);
    heal_and_settle(sim);

    assert_int_equal(message->count, 0);
    assert_next_message(reader, message);
    assert_null(sim_next_message(reader));
}

static void test_lost_frame_is_sent_again_well_within_the_timeout(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 2);

    sim_route(sim, NODE_A, NODE_B)->drop_next = 1;
    const struct sim_message *message = sim_publish_and_wait(sim, NODE_A);

    assert_int_equal(message->count, 1);
    assert_in_range(message->reply_us, 10 * MILLISECOND_US, MEMBER_TIMEOUT_US / 2);
}

static void test_frozen_member_delays_one_reply_and_misses_nothing(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 3);

    sim_freeze(sim, NODE_C);
    const struct sim_message *first = sim_publish_and_wait(sim, NODE_A);
    size_t delayed = publish_steadily(sim, NODE_A, 500, 0, 10 * MILLISECOND_US);
    heal_and_settle(sim);

    assert_in_range(first->reply_us, MEMBER_TIMEOUT_US * 9 / 10, MEMBER_TIMEOUT_US);
    assert_int_equal(delayed, 0);
    assert_int_equal(reader->unread.count, 501);
}

static void test_member_with_slow_workers_delays_one_reply(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);

    sim_settings(sim, NODE_B)->work_us = 2 * MEMBER_TIMEOUT_US;
    sim_publish(sim, NODE_A);
    publish_steadily(sim, NODE_A, 100, 0, MEMBER_TIMEOUT_US / 100);
    size_t delayed = publish_steadily(sim, NODE_A, 1000, 0, MEMBER_TIMEOUT_US / 100);
    heal_and_settle(sim);

    assert_int_equal(delayed, 0);
    assert_int_equal(reader->unread.count, 1101);
}

static void test_killed_member_delays_nobody(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 3);

    sim_crash(sim, NODE_B);
    const struct sim_message *message = sim_publish_and_wait(sim, NODE_A);

    assert_int_equal(message->count, 1);
    assert_in_range(message->reply_us, 1, MILLISECOND_US);
}

static void test_link_that_dies_silently_and_alone_is_replaced(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 2);

    for (enum link_kind kind = LINK_DIRECT; kind <= LINK_BROADCAST; kind++) {
        for (enum node from = NODE_A; from <= NODE_B; from++) {
            sim_forget_link(sim, from, from == NODE_A ? NODE_B : NODE_A, kind);
            publish_steadily(sim, NODE_A, 70, 0, MEMBER_TIMEOUT_US / 10);
            assert_int_equal(publish_steadily(sim, NODE_A, 100, 0, MILLISECOND_US), 0);
            sim_settle(sim);
        }
    }
}

static void test_member_whose_broadcast_link_is_still_stuck_delays_nobody_again(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 2);
    sim_partition(sim, NODE_A, NODE_B);
    sim_forget_link(sim, NODE_A, NODE_B, LINK_BROADCAST);
    sim_publish_and_wait(sim, NODE_A);

    sim_heal(sim);

    assert_int_equal(publish_steadily(sim, NODE_A, 40, 0, MEMBER_TIMEOUT_US / 10), 0);
    sim_settle(sim);
}

static void test_reset_link_is_back_within_a_tick_and_no_count_leaves_it_out(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 2);

    for (enum node from = NODE_A; from <= NODE_B; from++) {
        sim_reset_link(sim, from, from == NODE_A ? NODE_B : NODE_A, LINK_BROADCAST);
        const struct sim_message *message = sim_publish_and_wait(sim, NODE_A);

        assert_int_equal(message->count, 1);
        assert_in_range(message->reply_us, 1, 50 * MILLISECOND_US);
    }
    assert_int_equal(sim_status(sim, NODE_A).times_lagging, 0);
}

static void test_own_stall_does_not_count_against_members(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 3);
    sim_route(sim, NODE_C, NODE_A)->delay_us = 20 * MILLISECOND_US;
    const struct sim_message *message = sim_publish(sim, NODE_A);
    sim_advance_ms(sim, 1);

    sim_freeze(sim, NODE_A);
    sim_advance_ms(sim, 5 * MEMBER_TIMEOUT_MS);
    heal_and_settle(sim);

    assert_int_equal(message->count, 1);
    assert_int_equal(sim_status(sim, NODE_A).times_lagging, 0);
}

static void test_each_change_of_state_is_one_log_line(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 2);

    sim_partition(sim, NODE_A, NODE_B);
    publish_steadily(sim, NODE_A, 20, 0, MEMBER_TIMEOUT_US);
    sim_publish_sized(sim, NODE_A, 8 * MIB, 0);
    heal_and_settle(sim);
    sim_leave(sim, NODE_B);
    sim_advance_ms(sim, 2 * MINUTE_MS);

    assert_int_equal(sim_count_log(sim, NODE_A, "has connected"), 1);
    assert_int_equal(sim_count_log(sim, NODE_A, "is lagging"), 1);
    assert_int_equal(sim_count_log(sim, NODE_A, "is catching up"), 1);
    assert_int_equal(sim_count_log(sim, NODE_A, "is in step"), 2);
    assert_int_equal(sim_count_log(sim, NODE_A, "is gone: it said goodbye"), 1);
    assert_int_equal(sim_count_log(sim, NODE_A, ""), 6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_healed_link_replays_what_was_missed),
        STORY(test_lost_frame_is_sent_again_well_within_the_timeout),
        STORY(test_frozen_member_delays_one_reply_and_misses_nothing),
        STORY(test_member_with_slow_workers_delays_one_reply),
        STORY(test_killed_member_delays_nobody),
        STORY(test_link_that_dies_silently_and_alone_is_replaced),
        STORY(test_member_whose_broadcast_link_is_still_stuck_delays_nobody_again),
        STORY(test_reset_link_is_back_within_a_tick_and_no_count_leaves_it_out),
        STORY(test_own_stall_does_not_count_against_members),
        STORY(test_each_change_of_state_is_one_log_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
