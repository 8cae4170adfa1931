/* What a connection to the bus port can do without the secret: nothing. */
#include "tests/sim/story.h"
#include "tests/sim/stranger.h"

#define MAX_UNPROVEN 64

/* Returns whether the node has kept the connection that the frame came on. */
static bool is_tolerated(struct sim *sim, enum node node, struct slice frame)
{
    struct link *link = stranger_connect(sim, node);
    stranger_send(sim, link, frame);
    return stranger_is_connected(link);
}

static void test_nodes_with_different_secrets_stay_apart(void **state)
{
    struct sim *sim = *state;
    sim_settings(sim, NODE_B)->secret = "another secret";
    start_and_join(sim, NODE_A, 1U << NODE_B);
    start_and_join(sim, NODE_B, 0);
    struct sim_client *reader = sim_subscribe(sim, NODE_B);

    sim_publish(sim, NODE_A);
    sim_advance_ms(sim, 5000);

    assert_null(sim_next_message(reader));
    assert_true(sim_count_log(sim, NODE_B, "its cluster-secret differs") > 0);
    assert_int_equal(sim_count_log(sim, NODE_A, "has connected"), 0);
}

static void test_node_that_a_seed_refuses_does_not_serve_until_it_finds_a_member(void **state)
{
    struct sim *sim = *state;
    sim_settings(sim, NODE_A)->secret = "another secret";
    start_and_join(sim, NODE_A, 0);
    sim_settings(sim, NODE_B)->seeds = 1U << NODE_A;
    sim_start(sim, NODE_B);

    sim_advance_ms(sim, 2 * MINUTE_MS);
    assert_false(sim_is_serving(sim, NODE_B));
    assert_true(sim_status(sim, NODE_B).is_refused);
    assert_int_equal(sim_count_log(sim, NODE_B, "not ready: a peer refuses this node"), 1);
    assert_true(sim_is_serving(sim, NODE_A));

    start_and_join(sim, NODE_C, 1U << NODE_A | 1U << NODE_B);
    sim_advance_ms(sim, MEMBER_TIMEOUT_MS);
    assert_true(sim_is_serving(sim, NODE_B));
    assert_false(sim_status(sim, NODE_B).is_refused);
}

static void test_node_serves_once_the_seed_that_refused_it_has_stopped(void **state)
{
    struct sim *sim = *state;
    sim_settings(sim, NODE_A)->secret = "another secret";
    start_and_join(sim, NODE_A, 0);
    sim_settings(sim, NODE_B)->seeds = 1U << NODE_A;
    sim_start(sim, NODE_B);
    sim_advance_ms(sim, 5000);

    sim_crash(sim, NODE_A);
    sim_advance_ms(sim, MEMBER_TIMEOUT_MS);

    assert_true(sim_is_serving(sim, NODE_B));
}

static void test_frame_of_an_unknown_kind_is_skipped(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    stranger_start(sim);

    assert_true(is_tolerated(sim, NODE_A, SLICE("\x03\x09 from a later release")));
    assert_int_equal(sim_status(sim, NODE_A).frames_refused, 0);
}

static void test_other_version_and_junk_are_refused_by_name(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    stranger_start(sim);

    assert_false(is_tolerated(sim, NODE_A, SLICE("\x07\x01 from the future")));
    assert_false(is_tolerated(sim, NODE_A, SLICE("\x03\x01 cut short")));
    assert_false(is_tolerated(sim, NODE_A, SLICE("")));

    assert_int_equal(sim_count_log(sim, NODE_A, "it speaks bus version 7"), 1);
    assert_int_equal(sim_count_log(sim, NODE_A, "malformed"), 2);
    assert_int_equal(sim_status(sim, NODE_A).frames_refused, 3);
}

static void test_forged_hello_brings_no_dial(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    stranger_start(sim);
    struct wire_hello hello = {
        .from = 1, .name = SLICE("x"), .address = sim_address(sim, NODE_STRANGER)};
    struct buffer frame = {0};

    wire_encode_hello(&frame, &hello, SLICE("a guess"));
    assert_false(is_tolerated(sim, NODE_A, buffer_slice(&frame)));
    sim_advance_ms(sim, 5000);
    assert_int_equal(stranger_count_dials(sim), 0);

    /* The signature is all that was wrong with it. */
    buffer_fini(&frame);
    wire_encode_hello(&frame, &hello, SLICE(SIM_SECRET));
    assert_true(is_tolerated(sim, NODE_A, buffer_slice(&frame)));
    assert_int_equal(stranger_count_dials(sim), 1);
    buffer_fini(&frame);
}

static void test_forged_update_changes_nothing(void **state)
{
    struct sim *sim = *state;
    struct sim_client *reader = start_with_reader(sim, 2);
    stranger_start(sim);
    struct buffer peer_list = {0};
    wire_encode_peer(&peer_list, &(struct wire_peer){1, sim_address(sim, NODE_STRANGER)});
    /* An epoch is a small number, so a stranger can try them all. */
    for (uint64_t epoch = 0; epoch < 50; epoch++) {
        struct buffer headers = {0};
        struct buffer frame = {0};
        wire_encode_peer_header(
            &headers,
            &(struct wire_peer_header){.to = sim_status(sim, NODE_B).incarnation, .epoch = epoch});
        wire_encode_update(&frame, &(struct wire_update){.serial = UINT32_MAX,
                                                         .floor = UINT32_MAX,
                                                         .goodbye = true,
                                                         .peer_list = buffer_slice(&peer_list),
                                                         .headers = buffer_slice(&headers)});
        is_tolerated(sim, NODE_B, buffer_slice(&frame));
        buffer_fini(&headers);
        buffer_fini(&frame);
    }
    buffer_fini(&peer_list);

    assert_int_equal(stranger_count_dials(sim), 0);
    assert_true(reader->is_connected);
    assert_int_equal(sim_publish_and_wait(sim, NODE_A)->count, 1);
}

static void test_recorded_frames_neither_deliver_nor_disturb(void **state)
{
    struct sim *sim = *state;
    stranger_start(sim);
    stranger_record(sim);
    struct sim_client *reader = start_with_reader(sim, 2);
    sim_route(sim, NODE_A, NODE_B)->drop_next = 1;
    sim_publish(sim, NODE_A);
    sim_advance_ms(sim, 1);

    assert_true(stranger_replay(sim, NODE_A, NODE_B) > 5);

    assert_null(sim_next_message(reader));
    sim_advance_ms(sim, 10000);
    assert_int_equal(sim_status(sim, NODE_A).times_lagging, 0);
    assert_int_equal(sim_status(sim, NODE_B).times_lagging, 0);
    assert_int_equal(stranger_count_dials(sim), 0);
}

static void test_recorded_handshake_does_not_bring_back_a_dead_member(void **state)
{
    struct sim *sim = *state;
    stranger_start(sim);
    stranger_record(sim);
    sim_start_cluster(sim, 2);
    sim_crash(sim, NODE_A);
    sim_advance_ms(sim, MINUTE_MS + 2000);

    assert_true(stranger_replay(sim, NODE_A, NODE_B) > 5);
    sim_advance_ms(sim, 5000);

    assert_int_equal(sim_count_log(sim, NODE_B, "has connected"), 1);
    assert_int_equal(stranger_count_dials(sim), 0);
}

static void test_stranger_at_a_seed_address_hears_only_first_hellos(void **state)
{
    struct sim *sim = *state;
    stranger_start(sim);
    start_and_join(sim, NODE_A, 1U << NODE_STRANGER);
    start_and_join(sim, NODE_B, 1U << NODE_A | 1U << NODE_STRANGER);

    publish_steadily(sim, NODE_A, 50, 0, 100 * MILLISECOND_US);

    assert_true(stranger_count_frames(sim, WIRE_HELLO) > 0);
    assert_int_equal(stranger_count_frames(sim, WIRE_UPDATE), 0);
}

static void test_idle_connections_are_capped_expire_and_keep_no_member_out(void **state)
{
    struct sim *sim = *state;
    sim_start_cluster(sim, 2);
    stranger_start(sim);
    struct link *links[3 * MAX_UNPROVEN];
    for (size_t i = 0; i < COUNT_OF(links); i++)
        links[i] = stranger_connect(sim, NODE_A);

    for (size_t i = 0; i < COUNT_OF(links); i++)
        assert_int_equal(stranger_is_connected(links[i]), i >= COUNT_OF(links) - MAX_UNPROVEN);
    assert_in_range(start_and_join(sim, NODE_C, 1U << NODE_A), 1, 10);
    sim_advance_ms(sim, 3100);
    assert_false(stranger_is_connected(links[COUNT_OF(links) - 1]));
    assert_int_equal(sim_status(sim, NODE_B).times_lagging, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_nodes_with_different_secrets_stay_apart),
        STORY(test_node_that_a_seed_refuses_does_not_serve_until_it_finds_a_member),
        STORY(test_node_serves_once_the_seed_that_refused_it_has_stopped),
        STORY(test_frame_of_an_unknown_kind_is_skipped),
        STORY(test_other_version_and_junk_are_refused_by_name),
        STORY(test_forged_hello_brings_no_dial),
        STORY(test_forged_update_changes_nothing),
        STORY(test_recorded_frames_neither_deliver_nor_disturb),
        STORY(test_recorded_handshake_does_not_bring_back_a_dead_member),
        STORY(test_stranger_at_a_seed_address_hears_only_first_hellos),
        STORY(test_idle_connections_are_capped_expire_and_keep_no_member_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
