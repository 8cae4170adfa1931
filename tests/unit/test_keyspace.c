/* Expiry, flushes and watches, on a clock of the test's own, and what large keys cost. */

#include "server/store/keys/watch.h"
#include "server/store/types/tree.h"
#include "tests/unit/store_testing.h"

#define NOW_MS INT64_C(1000000)
#define LARGE 200000
/* A thousandth of what going through the elements of a large key would take. */
#define LITTLE_WORK 200

static void set_clock(struct rig *rig, int64_t now_ms)
{
    rig_commit(rig);
    rig->keyspace->now_ms = now_ms;
}

static struct rig *start(void **state)
{
    rig_start(*state, GIB);
    set_clock(*state, NOW_MS);
    return *state;
}

static void test_an_expired_key_is_never_seen_again_though_the_clock_goes_back(void **state)
{
    struct rig *rig = start(state);
    rig_run(rig, "set k v px 10");
    set_clock(rig, NOW_MS + 10);
    assert_int_equal(integer_of(rig_run(rig, "pttl k")), 0);
    set_clock(rig, NOW_MS + 11);
    assert_slice_equal(rig_run(rig, "keys *"), "*0\r\n");
    assert_slice_equal(rig_run(rig, "get k"), "$-1\r\n");
    set_clock(rig, NOW_MS);
    assert_slice_equal(rig_run(rig, "get k"), "$-1\r\n");
    rig_assert_empty(rig);
}

static void test_expired_keys_are_reclaimed_untouched_and_no_others(void **state)
{
    struct rig *rig = start(state);
    for (int i = 0; i < 5000; i++) {
        rig_run(rig, "hset %d f v", i);
        rig_run(rig, "pexpire %d %d", i, 1 + i % 100);
    }
    rig_commit(rig);
    rig_run(rig, "persist 0");
    rig_run(rig, "pexpire 1 5000");
    rig_run(rig, "rename 2 renamed");
    rig_commit(rig);
    rig_start(rig, GIB);
    set_clock(rig, NOW_MS + 101);
    size_t slices = 0;
    for (; databases_have_expired_keys(rig->keyspace); slices++)
        databases_expire_keys(rig->keyspace, SLICE_WORK);
    assert_in_range(slices, 10, 100);
    assert_int_equal(integer_of(rig_run(rig, "dbsize")), 2);
    assert_int_equal(rig->keyspace->summary.databases[0].expiring_keys, 1);
    assert_int_equal(integer_of(rig_run(rig, "del 0 1")), 2);
    rig_collect_garbage(rig);
    rig_assert_empty(rig);
}

static void test_a_flushed_keys_expiry_spares_its_successor(void **state)
{
    struct rig *rig = start(state);
    rig_run(rig, "set k old px 10");
    rig_run(rig, "flushdb");
    rig_run(rig, "set k new");
    set_clock(rig, NOW_MS + 11);
    databases_expire_keys(rig->keyspace, SLICE_WORK);
    rig_collect_garbage(rig);
    assert_slice_equal(rig_run(rig, "getdel k"), "$3\r\nnew\r\n");
    rig_commit(rig);
    rig_assert_empty(rig);
}

static bool holds_through(struct rig *rig, const char *first, const char *second, int64_t wait_ms)
{
    struct buffer tokens = {0};
    watch_key(rig_key(rig, QUEUE("k")), &tokens);
    int64_t now_ms = rig->keyspace->now_ms;
    rig_commit(rig);
    rig_run(rig, "%s", first);
    rig_run(rig, "%s", second);
    rig_commit(rig);
    rig_start(rig, GIB);
    set_clock(rig, now_ms + wait_ms);
    bool holds = watch_holds(rig->keyspace, buffer_slice(&tokens));
    buffer_fini(&tokens);
    return holds;
}

static void test_a_watch_notices_every_change_and_outlives_a_restart(void **state)
{
    struct rig *rig = start(state);
    assert_true(holds_through(rig, "del k", "watch k", WATCH_ABSENCE_MS));
    assert_int_equal(integer_of(rig_run(rig, "dbsize")), 0);
    assert_false(holds_through(rig, "sadd k a", "del k", 0));
    assert_false(holds_through(rig, "get k", "get k", WATCH_ABSENCE_MS + 1));
    rig_run(rig, "sadd k a");
    assert_true(holds_through(rig, "sadd k a", "srem k b", 2 * WATCH_ABSENCE_MS));
    assert_false(holds_through(rig, "rename k other", "rename other k", 0));
    assert_false(holds_through(rig, "flushdb", "sadd k a", 0));
    rig_run(rig, "pexpire k 5");
    assert_false(holds_through(rig, "scard k", "scard k", 6));
}

static void assert_is_quick(struct rig *rig, const char *command, uint64_t most_work)
{
    rig_commit(rig);
    uint64_t work = keyspace_work(rig->keyspace);
    assert_int_not_equal(rig_run(rig, "%s", command).data[0], '-');
    rig_commit(rig);
    if (keyspace_work(rig->keyspace) - work > most_work)
        fail_msg("%s took %" PRIu64, command, keyspace_work(rig->keyspace) - work);
}

static void test_large_keys_are_searched_trimmed_and_deleted_without_being_read(void **state)
{
    static const char *const quick[] = {
        "zrank z 150000",    "zrange z 150000 150009",
        "zcount z 5 190000", "zrangebyscore z 0 +inf limit 150000 1",
        "xpending x g",      "xpending x g 150000 + 3 c",
        "xinfo groups x",    "xrange x 150000 + count 3",
        "memory usage z",    "rename z y",
        "rename y z"};
    struct rig *rig = start(state);
    for (int i = 1; i <= LARGE; i++) {
        rig_run(rig, "zadd z %d %d", i, i);
        rig_run(rig, "xadd x %d f v", i);
        if (i % 10 == 0)
            rig_run(rig, "set %d v", i);
    }
    rig_run(rig, "xgroup create x g 0");
    rig_run(rig, "xreadgroup group g c streams x >");
    for (size_t i = 0; i < COUNT_OF(quick); i++)
        assert_is_quick(rig, quick[i], LITTLE_WORK);
    assert_is_quick(rig, "xtrim x maxlen 100000", 10 * LITTLE_WORK);
    assert_is_quick(rig, "zremrangebyrank z 50000 150000", 10 * LITTLE_WORK);
    rig_collect_garbage(rig);

    /* Fewer are taken out of the dict one by one, and one that has come back stays. */
    rig_run(rig, "zremrangebyrank z 0 1999");
    assert_int_equal(integer_of(rig_run(rig, "zadd z 1000 1000")), 1);
    assert_slice_equal(rig_run(rig, "zscore z 1001"), "$-1\r\n");
    rig_collect_garbage(rig);
    assert_slice_equal(rig_run(rig, "zscore z 1000"), "$4\r\n1000\r\n");
    const struct key *key = rig_key(rig, QUEUE("z"));
    assert_int_equal(tree_count(tree_of(key, 1)), key->record.length);

    assert_is_quick(rig, "xgroup destroy x g", 2 * LITTLE_WORK);
    assert_is_quick(rig, "del z x", 2 * LITTLE_WORK);
    assert_is_quick(rig, "flushall", LITTLE_WORK);
    rig_collect_garbage(rig);
    rig_assert_empty(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_an_expired_key_is_never_seen_again_though_the_clock_goes_back),
        STORE_TEST(test_expired_keys_are_reclaimed_untouched_and_no_others),
        STORE_TEST(test_a_flushed_keys_expiry_spares_its_successor),
        STORE_TEST(test_a_watch_notices_every_change_and_outlives_a_restart),
        STORE_TEST(test_large_keys_are_searched_trimmed_and_deleted_without_being_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
