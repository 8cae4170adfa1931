#include <stdio.h>

#include "cluster/missing_nodes.h"
#include "common/memory.h"
#include "tests/testing.h"

/* Only this incarnation says goodbye when it leaves. */
#define POLITE 7
#define MINUTE_US (60 * SECOND_US)

struct fixture {
    struct missing_nodes nodes;
    struct cluster_snapshot snapshot;
    struct cluster_member_status members[3];
    struct address peer;
    struct cluster_seed_status seed;
    struct missing_node list[MISSING_MAX_LISTED];
};

static bool has_said_goodbye(const struct cluster *cluster UNUSED, uint64_t incarnation)
{
    return incarnation == POLITE;
}

/* `expected` has each missing node as "name@host:reason;". */
static void assert_missing_after(struct fixture *fixture, uint64_t time_us, const char *expected)
{
    fixture->snapshot.now_us += time_us;
    size_t count = missing_nodes_update(&fixture->nodes, &fixture->snapshot, fixture->list);
    struct buffer text = {0};
    for (const struct missing_node *node = fixture->list; node < fixture->list + count; node++)
        buffer_printf(&text, "%s@%s:%s;", node->name, node->address.host,
                      missing_reason_name(node->reason));
    assert_slice_equal(buffer_slice(&text), expected);
    buffer_fini(&text);
}

static struct cluster_member_status *join(struct fixture *fixture, uint64_t incarnation,
                                          const char *name, const char *host)
{
    fixture->snapshot.now_us++;
    struct cluster_member_status *member = &fixture->members[fixture->snapshot.member_count++];
    *member = (struct cluster_member_status){.incarnation = incarnation,
                                             .address = address_of(host, 7379),
                                             .started_us = fixture->snapshot.now_us};
    snprintf(member->name, sizeof(member->name), "%s", name);
    return member;
}

static void join_and_leave(struct fixture *fixture, uint64_t incarnation, const char *name)
{
    join(fixture, incarnation, name, "10.0.0.3");
    assert_missing_after(fixture, 0, "");
    fixture->snapshot.member_count--;
}

static void expect_peer(struct fixture *fixture, const char *host, uint64_t incarnation)
{
    fixture->peer = address_of(host, 7379);
    fixture->seed = (struct cluster_seed_status){.incarnation = incarnation, .has_failed = true};
    fixture->snapshot.peer_count = 1;
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    fixture->snapshot = (struct cluster_snapshot){.now_us = SECOND_US,
                                                  .own_name = "a",
                                                  .queue_nodes = "",
                                                  .members = fixture->members,
                                                  .peers = &fixture->peer,
                                                  .seeds = &fixture->seed,
                                                  .has_said_goodbye = has_said_goodbye};
    join(fixture, 2, "b", "10.0.0.2");
    return 0;
}

static int tear_down(void **state)
{
    free(*state);
    return 0;
}

static void test_a_member_is_named_from_its_silence_until_an_hour_later(void **state)
{
    struct fixture *fixture = *state;
    struct cluster_member_status *member = join(fixture, 3, "c", "10.0.0.3");
    member->silent_us = MISSING_AFTER_US - 1;
    assert_missing_after(fixture, MINUTE_US, "");
    member->silent_us++;
    assert_missing_after(fixture, 1, "c@10.0.0.3:silent;");
    fixture->snapshot.member_count--;
    assert_missing_after(fixture, 59 * MINUTE_US, "c@10.0.0.3:silent;");
    assert_missing_after(fixture, MINUTE_US, "");
}

static void test_a_node_returns_as_itself_under_its_name_or_at_its_address(void **state)
{
    struct fixture *fixture = *state;
    join_and_leave(fixture, 3, "c");
    assert_missing_after(fixture, MINUTE_US, "c@10.0.0.3:silent;");
    join_and_leave(fixture, 3, "c");
    assert_missing_after(fixture, MINUTE_US, "c@10.0.0.3:silent;");
    join_and_leave(fixture, 4, "renamed");
    assert_missing_after(fixture, MINUTE_US, "renamed@10.0.0.3:silent;");
    join(fixture, 5, "renamed", "10.0.0.99");
    assert_missing_after(fixture, 0, "");
}

static void test_an_older_member_of_the_same_name_does_not_hide_it(void **state)
{
    join_and_leave(*state, 3, "b");
    assert_missing_after(*state, MINUTE_US, "b@10.0.0.3:silent;");
}

static void test_a_node_that_said_goodbye_is_missing_only_if_expected(void **state)
{
    struct fixture *fixture = *state;
    join_and_leave(fixture, POLITE, "c");
    assert_missing_after(fixture, MINUTE_US, "");
    fixture->snapshot.queue_nodes = "a,b,c";
    assert_missing_after(fixture, 0, "c@10.0.0.3:stopped;");
}

static void test_a_peer_whose_name_no_longer_resolves_is_named_once(void **state)
{
    struct fixture *fixture = *state;
    fixture->snapshot.queue_nodes = "c";
    expect_peer(fixture, "host-3", 3);
    join_and_leave(fixture, 3, "c");
    fixture->seed.incarnation = 0;
    assert_missing_after(fixture, MINUTE_US, "c@10.0.0.3:silent;");
}

static void test_nodes_that_were_never_met_are_named_by_the_settings(void **state)
{
    struct fixture *fixture = *state;
    fixture->snapshot.queue_nodes = "a,c,d";
    expect_peer(fixture, "c.example.com", 0);
    assert_missing_after(fixture, 0, "c@c.example.com:not seen;d@:not seen;");
    fixture->seed.is_refusing = true;
    assert_missing_after(fixture, 59 * MINUTE_US, "c@c.example.com:refusing;d@:not seen;");
    assert_missing_after(fixture, MINUTE_US, "");
}

static void test_a_node_that_is_alone_goes_on_naming_its_peers(void **state)
{
    struct fixture *fixture = *state;
    fixture->snapshot.member_count = 0;
    expect_peer(fixture, "10.0.0.3", 0);
    assert_missing_after(fixture, 0, "@10.0.0.3:not seen;");
    assert_missing_after(fixture, 2 * MISSING_FOR_US, "@10.0.0.3:not seen;");
}

static void test_any_number_of_vanished_nodes_fills_the_list_and_no_more(void **state)
{
    struct fixture *fixture = *state;
    size_t count = 0;
    for (unsigned i = 0; i < 2 * MISSING_MAX_KNOWN; i++) {
        char name[16];
        snprintf(name, sizeof(name), "pod-%u", i);
        join(fixture, 100 + i, name, name);
        fixture->snapshot.now_us += SECOND_US;
        count = missing_nodes_update(&fixture->nodes, &fixture->snapshot, fixture->list);
        fixture->snapshot.member_count--;
    }
    assert_int_equal(count, MISSING_MAX_LISTED);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_member_is_named_from_its_silence_until_an_hour_later),
        TEST(test_a_node_returns_as_itself_under_its_name_or_at_its_address),
        TEST(test_an_older_member_of_the_same_name_does_not_hide_it),
        TEST(test_a_node_that_said_goodbye_is_missing_only_if_expected),
        TEST(test_a_peer_whose_name_no_longer_resolves_is_named_once),
        TEST(test_nodes_that_were_never_met_are_named_by_the_settings),
        TEST(test_a_node_that_is_alone_goes_on_naming_its_peers),
        TEST(test_any_number_of_vanished_nodes_fills_the_list_and_no_more),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
