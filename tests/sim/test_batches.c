/* Calls and answers among members that are well. */
#include "tests/sim/story.h"

static void test_reply_counts_the_subscribers_of_every_node(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 3);
    sim_subscribe(sim, NODE_A);
    sim_subscribe(sim, NODE_B);
    sim_subscribe(sim, NODE_B);

    const struct sim_message *message = sim_publish_and_wait(sim, NODE_A);

    assert_int_equal(message->count, 4);
    assert_in_range(message->reply_us, 1, MILLISECOND_US);
    assert_next_message(reader, message);
    assert_null(sim_next_message(reader));
}

static void test_publishes_that_follow_replies_keep_their_order_across_nodes(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 3);
    sim_route(sim, NODE_A, NODE_C)->delay_us = 100 * MILLISECOND_US;

    const struct sim_message *first = sim_publish_and_wait(sim, NODE_A);
    const struct sim_message *second = sim_publish_and_wait(sim, NODE_B);

    assert_next_message(reader, first);
    assert_next_message(reader, second);
}

static void test_largest_message_crosses_with_nobody_lagging_and_nothing_resent(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 3);

    const struct sim_message *message = sim_publish_sized(sim, NODE_A, 32 * MIB, 0);
    sim_settle(sim);

    assert_next_message(reader, message);
    assert_int_equal(message->count, 1);
    assert_int_equal(sim_status(sim, NODE_A).times_lagging, 0);
    assert_int_equal(sim_status(sim, NODE_A).replayed_bytes, 0);
    sim_check_memory(sim);
}

static void test_large_answers_come_whole_and_soon(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 3);

    const struct sim_message *message = sim_publish_sized(sim, NODE_A, 0, 8 * MIB);
    sim_settle(sim);

    assert_int_equal(message->count, 1);
    assert_in_range(message->reply_us, 1, 50 * MILLISECOND_US);
    sim_check_memory(sim);
}

static void test_large_answer_does_not_hold_up_the_call_behind_it(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 2);
    sim_settings(sim, NODE_B)->work_us = 2 * MILLISECOND_US;

    sim_publish_sized(sim, NODE_A, 0, 32 * KIB);
    const struct sim_message *message = sim_publish_sized(sim, NODE_A, 850 * KIB, 0);
    sim_settle(sim);

    assert_in_range(message->reply_us, 1, 10 * MILLISECOND_US);
}

static void test_many_small_calls_share_frames(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 3);
    uint64_t frames_before = sim_status(sim, NODE_A).frames_sent;

    publish_steadily(sim, NODE_A, 5000, 64, 2);
    sim_settle(sim);

    assert_in_range(sim_status(sim, NODE_A).frames_sent - frames_before, 1, 250);
    assert_int_equal(sim_status(sim, NODE_A).replayed_bytes, 0);
}

static void test_load_from_every_node_overruns_no_queue(void **state)
{
    struct sim *sim = *state;
    start_with_reader(sim, 3);

    for (int round = 0; round < 2000; round++) {
        for (enum node node = NODE_A; node <= NODE_C; node++)
            sim_publish_sized(sim, node, sim_chance(sim, 2) ? 400 * KIB : 64, 0);
        sim_advance_us(sim, 10);
    }
    sim_settle(sim);

    for (enum node node = NODE_A; node <= NODE_C; node++)
        assert_int_equal(sim_status(sim, node).replayed_bytes, 0);
}

static void test_idle_node_sends_few_frames(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, MAX_NODES);
    sim_advance_ms(sim, 1000);
    uint64_t frames_before = sim_status(sim, NODE_A).frames_sent;

    sim_advance_ms(sim, 10000);

    /* Five broadcasts a second, and a frame on each direct link every two. */
    assert_in_range(sim_status(sim, NODE_A).frames_sent - frames_before, 70, 51 + 8 * 5);
    assert_int_equal(sim_status(sim, NODE_A).times_lagging, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_reply_counts_the_subscribers_of_every_node),
        STORY(test_publishes_that_follow_replies_keep_their_order_across_nodes),
        STORY(test_largest_message_crosses_with_nobody_lagging_and_nothing_resent),
        STORY(test_large_answers_come_whole_and_soon),
        STORY(test_large_answer_does_not_hold_up_the_call_behind_it),
        STORY(test_many_small_calls_share_frames),
        STORY(test_load_from_every_node_overruns_no_queue),
        STORY(test_idle_node_sends_few_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
