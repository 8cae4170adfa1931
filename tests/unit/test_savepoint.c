/* Two stores get the same commands, and one also gets others that are rolled back. */

#include "server/store/keys/savepoint.h"
#include "tests/unit/store_testing.h"

#define KEY_COUNT 4

/* Each is given a key's number, and then another number twice. */
static const char *const forms[] = {
    "rpush l%zu %zu%0150zu",
    "lpush l%zu %zu%zu",
    "lpop l%zu 3",
    "ltrim l%zu 2 -2",
    "lset l%zu 1 %zu%zu",
    "hset h%zu %zu %0150zu",
    "hdel h%zu %zu %zu",
    "zadd z%zu %zu %0150zu",
    "zremrangebyrank z%zu 0 1",
    "xadd x%zu 1-* %zu %zu",
    "xtrim x%zu maxlen 99",
    "set s%zu %zu px 1%zu",
    "bitfield s%zu set u8 %zu00 %zu",
};
static const char *const rare_forms[] = {"del l%zu h0 z1 x2", "rename h%zu l0", "dbsize", "keys *",
                                         "flushdb"};

static void run_some(struct rig *rig, unsigned *seed, size_t count)
{
    for (; count > 0; count--) {
        const char *form = test_random(seed, 400)
                               ? forms[test_random(seed, COUNT_OF(forms))]
                               : rare_forms[test_random(seed, COUNT_OF(rare_forms))];
        size_t key = test_random(seed, KEY_COUNT), number = test_random(seed, 500);
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
        rig_run(rig, form, key, number, number);
    }
}

static void describe(struct rig *rig, struct buffer *out)
{
    for (size_t key = 0; key < KEY_COUNT; key++) {
        buffer_append(out, rig_run(rig, "lrange l%zu 0 -1", key));
        buffer_append(out, rig_run(rig, "hgetall h%zu", key));
        buffer_append(out, rig_run(rig, "zrange z%zu 0 -1 withscores", key));
        buffer_append(out, rig_run(rig, "xrange x%zu - +", key));
        buffer_append(out, rig_run(rig, "get s%zu", key));
        buffer_append(out, rig_run(rig, "pttl s%zu", key));
    }
    buffer_append(out, rig_run(rig, "dbsize"));
}

static void play(struct rig *rig, unsigned seed, bool has_detours, struct buffer *history)
{
    unsigned detour_seed = seed + 1;
    struct savepoint savepoint;
    rig_start(rig, GIB);
    for (int round = 0; round < 400; round++) {
        bool is_in_savepoint = has_detours && test_random(&detour_seed, 2);
        if (is_in_savepoint)
            savepoint_begin(&savepoint, rig->keyspace);
        run_some(rig, &seed, test_random(&seed, 100));
        if (is_in_savepoint)
            savepoint_release(&savepoint);
        if (has_detours) {
            savepoint_begin(&savepoint, rig->keyspace);
            run_some(rig, &detour_seed, test_random(&detour_seed, 200));
            /* So many that everything is written out before the end. */
            for (int i = 0; round % 100 == 0 && i < 5000; i++)
                rig_run(rig, "sadd %d m", i);
            savepoint_roll_back(&savepoint);
        }
        if (test_random(&seed, 5) == 0) {
            rig_commit(rig);
            describe(rig, history);
        }
    }
    rig_run(rig, "flushall");
    rig_collect_garbage(rig);
    rig_assert_empty(rig);
}

static void test_what_is_rolled_back_leaves_no_trace(void **state)
{
    struct buffer plain = {0}, with_detours = {0};
    unsigned seed = test_seed();
    play(*state, seed, false, &plain);
    play(*state, seed, true, &with_detours);
    assert_true(slice_equal(buffer_slice(&plain), buffer_slice(&with_detours)));
    buffer_fini(&plain);
    buffer_fini(&with_detours);
}

int main(void)
{
    const struct CMUnitTest tests[] = {STORE_TEST(test_what_is_rolled_back_leaves_no_trace)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
