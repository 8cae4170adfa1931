/* A story for each guard of adapter.c that the random runs cannot be relied on to need. */
#include "tests/sim/store/guards/group.h"
#include "tests/testing.h"

#define MOMENT_MS 150
#define WHILE_MS 3000

static struct group *start_led_by_a(enum member last_voter)
{
    struct group *group = group_new(last_voter);
    assert_true(group_elect(group, A));
    group_submit(group, A, 1);
    group_run_ms(group, MOMENT_MS);
    return group;
}

static uint64_t term_of(const struct group *group, enum member member)
{
    return group->members[member].wal.term;
}

static uint64_t last_of(const struct group *group, enum member member)
{
    return wal_last(&group->members[member].wal);
}

/* B is told to stand, and its first requests for votes are lost. */
static void fail_to_hand_over(struct group *group)
{
    group->candidate = A;
    assert_true(adapter_transfer(group_adapter(group, A), B));
    group_settle(group);
    assert_true(term_of(group, B) > term_of(group, A));
}

static void test_late_refusal_does_not_stall_a_follower(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    group_isolate(group, B);
    group_submit(group, A, 5);
    group_heal(group);
    group_set_path(group, B, A, PATH_HELD);
    group_run_ms(group, ADAPTER_HEARTBEAT_US / MILLISECOND_US);
    group_heal(group);
    group_run_ms(group, MOMENT_MS);
    assert_int_equal(last_of(group, B), last_of(group, A));

    /* An entry is lost, so that A probes from just where B once refused. */
    group_isolate(group, B);
    group_submit(group, A, 1);
    group_heal(group);
    assert_true(adapter_submit(group_adapter(group, A), ENTRY_BARRIER, SLICE("")));
    group_set_path(group, A, B, PATH_CUT);
    group_settle(group);
    group_release(group);
    group_run_ms(group, WHILE_MS);
    assert_int_equal(last_of(group, B), last_of(group, A));
    group_free(group);
}

static void test_longer_log_is_elected_by_a_later_term(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    fail_to_hand_over(group);
    group_isolate(group, B);
    group_run_ms(group, WHILE_MS);
    group_submit(group, A, 1);

    group_heal(group);
    group_isolate(group, C);
    group_restart(group, A);
    group_restart(group, B);
    assert_true(group_elect(group, A));
    group_free(group);
}

static void test_late_answer_to_a_pre_vote_deposes_nobody(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    uint64_t term = term_of(group, A);
    group->candidate = ANYONE;
    group_set_path(group, A, C, PATH_CUT);
    group_set_path(group, B, C, PATH_HELD);
    group_run_ms(group, WHILE_MS);
    group_restart(group, C);
    group_release(group);
    group_run_ms(group, WHILE_MS);
    assert_int_equal(term_of(group, A), term);
    group_free(group);
}

static void test_deaf_heir_deposes_nobody(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    uint64_t term = term_of(group, A);
    fail_to_hand_over(group);
    group_set_path(group, ANYONE, B, PATH_CUT);
    group->candidate = ANYONE;
    group_run_ms(group, WHILE_MS);
    assert_int_equal(term_of(group, A), term);
    group_free(group);
}

static void test_commit_index_never_goes_back(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    group_set_path(group, B, A, PATH_CUT);
    group_submit(group, A, 5);
    uint64_t committed = adapter_committed(group_adapter(group, B));
    group_isolate(group, B);
    group_submit(group, A, 1);

    group_heal(group);
    group_set_path(group, A, B, PATH_CONGESTED);
    group_run_ms(group, MOMENT_MS);
    assert_true(adapter_committed(group_adapter(group, B)) >= committed);
    group_free(group);
}

static void test_last_two_voters_stay(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    assert_true(group_remove_member(group, A, C));
    assert_false(group_remove_member(group, A, B));
    group_free(group);
}

static void test_change_behind_other_entries_is_committed(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    group_isolate(group, B);
    group_submit(group, A, 1);
    assert_true(group_advance_member(group, A, D));
    group_heal(group);
    group_run_ms(group, MOMENT_MS);

    group_isolate(group, A);
    assert_true(group_elect(group, B));
    group_submit(group, B, 1);
    assert_true(group_advance_member(group, B, E));
    group_free(group);
}

static void test_rollback_undoes_only_the_last_change(void **state UNUSED)
{
    struct group *group = start_led_by_a(E);
    assert_true(group_advance_member(group, A, F));
    group_isolate(group, A);
    group_set_path(group, A, B, PATH_OPEN);
    assert_true(group_advance_member(group, A, F));
    assert_int_equal(last_of(group, B), last_of(group, A));

    group_heal(group);
    group_isolate(group, A);
    assert_true(group_elect(group, C));
    group_submit(group, C, 1);
    group_run_ms(group, MOMENT_MS);
    group_isolate(group, C);
    assert_true(group_elect(group, B));
    group_submit(group, B, 1);
    group_run_ms(group, MOMENT_MS);
    assert_int_equal(last_of(group, F), last_of(group, B));
    group_free(group);
}

static void test_copy_votes_before_it_hears_of_its_promotion(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    assert_true(group_advance_member(group, A, D));
    group_run_ms(group, MOMENT_MS);
    group_isolate(group, D);
    assert_true(group_advance_member(group, A, D));

    group_heal(group);
    group_isolate(group, A);
    assert_true(group_elect(group, B));
    group_free(group);
}

static void test_change_waits_for_a_majority_that_knows_the_last(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    assert_false(group_remove_member(group, A, A));
    group_isolate(group, C);
    assert_true(group_advance_member(group, A, D));
    assert_false(group_remove_member(group, A, B));
    group_heal(group);
    group_run_ms(group, MOMENT_MS);
    assert_true(group_remove_member(group, A, B));
    group_free(group);
}

static void test_new_leader_commits_before_it_changes_the_members(void **state UNUSED)
{
    struct group *group = start_led_by_a(C);
    group_isolate(group, A);
    assert_true(group_elect(group, B));
    group_run_ms(group, MOMENT_MS);
    assert_false(group_advance_member(group, B, D));
    group_submit(group, B, 1);
    assert_true(group_advance_member(group, B, D));
    group_free(group);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_late_refusal_does_not_stall_a_follower),
        cmocka_unit_test(test_longer_log_is_elected_by_a_later_term),
        cmocka_unit_test(test_late_answer_to_a_pre_vote_deposes_nobody),
        cmocka_unit_test(test_deaf_heir_deposes_nobody),
        cmocka_unit_test(test_commit_index_never_goes_back),
        cmocka_unit_test(test_last_two_voters_stay),
        cmocka_unit_test(test_change_behind_other_entries_is_committed),
        cmocka_unit_test(test_rollback_undoes_only_the_last_change),
        cmocka_unit_test(test_copy_votes_before_it_hears_of_its_promotion),
        cmocka_unit_test(test_change_waits_for_a_majority_that_knows_the_last),
        cmocka_unit_test(test_new_leader_commits_before_it_changes_the_members),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
