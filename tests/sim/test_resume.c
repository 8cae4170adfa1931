/* What a resumable subscriber gets on its return, for each way that its connection can end. */
#include "tests/sim/resume/story.h"

static void test_drained_subscriber_gets_each_message_once(void **state)
{
    struct sim *sim = *state;
    unsigned topics = ONLY(CHANNEL_A1) | ONLY(SHARD_A1) | ONLY(PATTERN_1);
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, topics);
    const struct publication *before = say(sim, NODE_B, CHANNEL_B1, 20);

    sim_leave(sim, NODE_A);
    while (subscriber_is_connected(subscriber))
        say(sim, NODE_B, CHANNEL_A1, 1);
    const struct publication *between = say(sim, NODE_B, SHARD_A1, 1);
    come_back(sim, subscriber, NODE_B, topics);
    subscribers_settle(sim);

    assert_int_equal(subscriber_count(subscriber, before), 1);
    assert_int_equal(subscriber_count(subscriber, between), 1);
    assert_int_equal(subscribers_total(sim, STAT_RESUMED_OVERLAP), 0);
}

static void test_crash_repeats_only_the_overlap(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(CHANNEL_A1));
    const struct publication *old = say(sim, NODE_B, CHANNEL_A1, PAST_OVERLAP_MS);
    const struct publication *recent = say(sim, NODE_B, CHANNEL_A1, 20);

    subscriber_vanish(subscriber, 0);
    sim_crash(sim, NODE_A);
    const struct publication *missed = say(sim, NODE_B, CHANNEL_A1, 100);
    come_back(sim, subscriber, NODE_B, ONLY(CHANNEL_A1));

    assert_int_equal(subscriber_count(subscriber, old), 1);
    assert_int_equal(subscriber_count(subscriber, recent), 2);
    assert_int_equal(subscriber_count(subscriber, missed), 1);
}

static void test_node_that_started_later_fetches_the_backlog(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(PATTERN_A));
    sim_crash(sim, NODE_A);
    const struct publication *missed = subscribers_publish(sim, NODE_B, CHANNEL_A2, MIB);
    sim_advance_ms(sim, 100);

    start_and_join(sim, NODE_C, 1U << NODE_B);
    come_back(sim, subscriber, NODE_C, ONLY(PATTERN_A));
    subscribers_settle(sim);

    assert_int_equal(subscriber_count(subscriber, missed), 1);
}

static void test_second_crash_during_the_replay_loses_nothing(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 3, ONLY(CHANNEL_A1));
    sim_crash(sim, NODE_A);
    const struct publication *last = NULL;
    for (int i = 0; i < 20; i++)
        last = subscribers_publish(sim, NODE_C, CHANNEL_A1, 100 * KIB);
    sim_advance_ms(sim, 100);

    subscriber_connect(subscriber, NODE_B);
    subscriber_stall(subscriber, 10 * SECOND_US);
    subscriber_subscribe(subscriber, ONLY(CHANNEL_A1));
    sim_advance_ms(sim, 1);
    sim_crash(sim, NODE_B);
    sim_advance_ms(sim, 100);
    come_back(sim, subscriber, NODE_C, ONLY(CHANNEL_A1));
    subscribers_settle(sim);

    assert_true(subscriber_count(subscriber, last) > 0);
}

static void test_nothing_is_kept_after_quit(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(CHANNEL_A1));

    subscriber_quit(subscriber);
    sim_advance_ms(sim, 50);
    const struct publication *missed = say(sim, NODE_B, CHANNEL_A1, 50);
    come_back(sim, subscriber, NODE_B, ONLY(CHANNEL_A1));

    assert_int_equal(subscriber_count(subscriber, missed), 0);
}

static void test_subscriber_that_stays_away_too_long_starts_afresh(void **state)
{
    struct sim *sim = *state;
    struct sim_subscriber *subscriber = start_with_subscriber(sim, 2, ONLY(CHANNEL_A1));

    subscriber_reset(subscriber);
    sim_advance_ms(sim, 30500);
    const struct publication *missed = say(sim, NODE_B, CHANNEL_A1, 50);
    come_back(sim, subscriber, NODE_B, ONLY(CHANNEL_A1));

    assert_int_equal(subscriber_count(subscriber, missed), 0);
    assert_int_equal(subscribers_total(sim, STAT_RESUME_FAILED_WINDOW), 1);
    subscribers_check_memory(sim);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_drained_subscriber_gets_each_message_once),
        STORY(test_crash_repeats_only_the_overlap),
        STORY(test_node_that_started_later_fetches_the_backlog),
        STORY(test_second_crash_during_the_replay_loses_nothing),
        STORY(test_nothing_is_kept_after_quit),
        STORY(test_subscriber_that_stays_away_too_long_starts_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
