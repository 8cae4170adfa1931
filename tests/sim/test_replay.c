/* Catching up from the replay log, and what happens when that cannot be done. */
#include "tests/sim/story.h"

#define MAX_DEPARTED 1024

/* Until the node no longer waits for it, and its connections to the others have been given up. */
static void cut_off(struct sim *sim, enum node node)
{
    sim_isolate(sim, node);
    sim_advance_ms(sim, 8 * MEMBER_TIMEOUT_MS);
}

static void test_replay_skips_subscriptions_younger_than_the_message(void **state)
{
    struct sim *sim = *state;
    struct sim_client *older = start_with_reader(sim, 2);
    cut_off(sim, NODE_B);

    const struct sim_message *message = sim_publish_and_wait(sim, NODE_A);
    sim_advance_ms(sim, 100);
    struct sim_client *younger = sim_subscribe(sim, NODE_B);
    heal_and_settle(sim);

    assert_next_message(older, message);
    assert_null(sim_next_message(younger));
}

static void test_overflown_log_disconnects_only_those_from_before_the_hole(void **state)
{
    struct sim *sim = *state;
    sim_settings(sim, NODE_A)->replay_log_size = MIB;
    struct sim_client *older = start_with_reader(sim, 2);
    cut_off(sim, NODE_B);

    publish_steadily(sim, NODE_A, 40, 100 * KIB, 10 * MILLISECOND_US);
    struct sim_client *younger = sim_subscribe(sim, NODE_B);
    const struct sim_message *last = sim_publish_and_wait(sim, NODE_A);
    heal_and_settle(sim);

    assert_false(older->is_connected);
    assert_null(sim_next_message(older));
    assert_true(younger->is_connected);
    assert_next_message(younger, last);
    assert_in_range(sim_status(sim, NODE_A).overflown_bytes, 2 * MIB, 4 * MIB);
    assert_int_equal(sim_count_log(sim, NODE_B, "can no longer be replayed"), 1);
}

/* Returns a subscriber on node B, which has yet to learn that messages for it are lost. */
static struct sim_client *overflow_unnoticed(struct sim *sim)
{
    sim_settings(sim, NODE_A)->replay_log_size = MIB;
    struct sim_client *reader = start_with_reader(sim, 2);
    sim_route(sim, NODE_A, NODE_B)->drop_percent = 100;
    publish_steadily(sim, NODE_A, 40, 100 * KIB, 40 * MILLISECOND_US);
    sim_route(sim, NODE_A, NODE_B)->drop_percent = 0;
    return reader;
}

static void test_loss_disconnects_even_if_every_frame_is_slow(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = overflow_unnoticed(sim);
    sim_route(sim, NODE_A, NODE_B)->delay_us = 1100 * MILLISECOND_US;
    sim_route(sim, NODE_B, NODE_A)->delay_us = 1100 * MILLISECOND_US;

    publish_steadily(sim, NODE_A, 6, KIB, SECOND_US);

    assert_false(reader->is_connected);
}

static void test_frames_that_were_held_up_disconnect_no_newcomer(void **state)
{
    struct sim *sim = *state;
    struct sim_client *older = overflow_unnoticed(sim);
    sim_partition(sim, NODE_A, NODE_B);
    sim_advance_ms(sim, 1000);

    struct sim_client *newcomer = sim_subscribe(sim, NODE_B);
    sim_advance_ms(sim, 2000);
    heal_and_settle(sim);

    assert_false(older->is_connected);
    assert_true(newcomer->is_connected);
}

static void
test_frame_that_was_held_up_closes_at_once_those_who_surely_missed_something(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = overflow_unnoticed(sim);
    sim_route(sim, NODE_B, NODE_A)->is_cut = true;

    sim_advance_ms(sim, MEMBER_TIMEOUT_MS / 4);

    assert_false(reader->is_connected);
}

static void test_member_without_subscribers_skips_the_backlog(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    cut_off(sim, NODE_B);

    publish_steadily(sim, NODE_A, 16, MIB, MILLISECOND_US);
    heal_and_settle(sim);

    /* One round may be on its way before the member has said where it is. */
    assert_in_range(sim_status(sim, NODE_A).replayed_bytes, 0, 2 * MIB);
}

static void test_catch_up_finishes_under_full_load(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 3);
    sim_route(sim, NODE_A, NODE_C)->drop_percent = 100;
    sim_advance_ms(sim, 2 * MEMBER_TIMEOUT_MS);

    /* Half of what a link can carry. */
    publish_steadily(sim, NODE_A, 500, 50000, 100);
    sim_heal(sim);
    for (int rounds = 0; sim_status(sim, NODE_A).members_in_step < 3; rounds++) {
        assert_true(rounds < 50);
        publish_steadily(sim, NODE_A, 100, 50000, 100);
    }
    publish_steadily(sim, NODE_A, 500, 50000, 100);

    assert_true(reader->is_connected);
    assert_int_equal(sim_status(sim, NODE_A).times_lagging, 1);
    assert_int_equal(sim_publish_and_wait(sim, NODE_A)->count, 1);
}

static void test_congestion_slows_replay_but_does_not_stop_it(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    cut_off(sim, NODE_B);
    publish_steadily(sim, NODE_A, 16, MIB, 100 * MILLISECOND_US);

    sim_heal(sim);
    sim_settings(sim, NODE_B)->is_congested = true;
    while (reader->unread.count == 0)
        sim_advance_ms(sim, 10);
    sim_advance_ms(sim, 20000);
    assert_in_range(reader->unread.count, 4, 8);

    sim_advance_ms(sim, 30000);
    sim_settle(sim);
    assert_int_equal(reader->unread.count, 16);
}

static void test_congestion_slows_the_replay_of_a_burst_that_was_just_made(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    sim_freeze(sim, NODE_B);
    sim_publish_and_wait(sim, NODE_A);
    publish_steadily(sim, NODE_A, 16, MIB, 1);

    sim_settings(sim, NODE_B)->is_congested = true;
    sim_thaw(sim, NODE_B);
    sim_advance_ms(sim, 5000);
    assert_true(reader->unread.count < 17);

    sim_settings(sim, NODE_B)->is_congested = false;
    sim_settle(sim);
    assert_int_equal(reader->unread.count, 17);
}

static void test_pause_for_congestion_never_lets_the_log_overflow(void **state)
{
    struct sim *sim = *state;
    sim_settings(sim, NODE_A)->replay_log_size = 16 * MIB;
    struct sim_client *reader = start_with_reader(sim, 2);
    cut_off(sim, NODE_B);
    publish_steadily(sim, NODE_A, 6, MIB, 100 * MILLISECOND_US);
    sim_heal(sim);
    sim_settings(sim, NODE_B)->is_congested = true;
    while (reader->unread.count == 0)
        sim_advance_ms(sim, 1);

    /* Small calls take far more of the log than their bytes. */
    publish_steadily(sim, NODE_A, 150000, 0, 2);
    sim_settle(sim);

    assert_true(reader->is_connected);
}

static void test_member_that_was_gone_returns_and_gets_nothing_twice(void **state)
{
    struct sim *sim = *state;
    struct sim_client *older = start_with_reader(sim, 2);
    sim_isolate(sim, NODE_B);
    sim_advance_ms(sim, MINUTE_MS + 2 * MEMBER_TIMEOUT_MS);
    assert_int_equal(sim_count_log(sim, NODE_B, "silent for a minute"), 1);
    assert_false(older->is_connected);
    struct sim_client *reader = sim_subscribe(sim, NODE_B);
    const struct sim_message *apart = sim_publish_and_wait(sim, NODE_A);

    heal_and_settle(sim);

    assert_true(reader->is_connected);
    assert_next_message(reader, apart);
    assert_null(sim_next_message(reader));
}

static void test_message_missed_for_over_a_minute_disconnects(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    cut_off(sim, NODE_B);
    sim_advance_ms(sim, MINUTE_MS);
    struct sim_client *reader = sim_subscribe(sim, NODE_B);
    sim_publish_and_wait(sim, NODE_A);
    sim_advance_ms(sim, 2 * MINUTE_MS);
    assert_true(reader->is_connected);

    heal_and_settle(sim);

    assert_false(reader->is_connected);
}

static void test_member_that_knows_it_is_short_disconnects_when_the_origin_is_replaced(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    sim_route(sim, NODE_B, NODE_A)->is_cut = true;
    sim_route(sim, NODE_A, NODE_B)->drop_percent = 100;
    sim_publish_and_wait(sim, NODE_A);
    sim_advance_ms(sim, MEMBER_TIMEOUT_MS);

    /* Heartbeats get through, but nothing is replayed to a member that cannot answer. */
    sim_route(sim, NODE_A, NODE_B)->drop_percent = 0;
    sim_advance_ms(sim, MEMBER_TIMEOUT_MS);
    sim_crash(sim, NODE_A);
    sim_start(sim, NODE_A);
    heal_and_settle(sim);

    assert_null(sim_next_message(reader));
    assert_false(reader->is_connected);
}

static void test_forgotten_member_disconnects_rather_than_repeats(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    struct sim_client *older = sim_subscribe(sim, NODE_A);
    sim_publish_and_wait(sim, NODE_B);
    sim_isolate(sim, NODE_B);
    sim_advance_ms(sim, MINUTE_MS + 2 * MEMBER_TIMEOUT_MS);
    for (int i = 0; i <= MAX_DEPARTED; i++) {
        start_and_join(sim, NODE_C, 1U << NODE_A);
        sim_crash(sim, NODE_C);
    }
    struct sim_client *younger = sim_subscribe(sim, NODE_A);

    heal_and_settle(sim);

    assert_false(older->is_connected);
    assert_true(younger->is_connected);
    assert_null(sim_next_message(younger));
    sim_check_memory(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_replay_skips_subscriptions_younger_than_the_message),
        STORY(test_overflown_log_disconnects_only_those_from_before_the_hole),
        STORY(test_loss_disconnects_even_if_every_frame_is_slow),
        STORY(test_frames_that_were_held_up_disconnect_no_newcomer),
        STORY(test_frame_that_was_held_up_closes_at_once_those_who_surely_missed_something),
        STORY(test_member_without_subscribers_skips_the_backlog),
        STORY(test_catch_up_finishes_under_full_load),
        STORY(test_congestion_slows_replay_but_does_not_stop_it),
        STORY(test_congestion_slows_the_replay_of_a_burst_that_was_just_made),
        STORY(test_pause_for_congestion_never_lets_the_log_overflow),
        STORY(test_member_that_was_gone_returns_and_gets_nothing_twice),
        STORY(test_message_missed_for_over_a_minute_disconnects),
        STORY(test_member_that_knows_it_is_short_disconnects_when_the_origin_is_replaced),
        STORY(test_forgotten_member_disconnects_rather_than_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
