#include "tests/unit/store_testing.h"

#define JOBS QUEUE("jobs")
#define JOB_COUNT 5
#define JOB_SIZE 100
#define OVER_THE_LIMIT "-ERR the reply would be over the limit of 256 MiB\r\n"

/* Leaves the response `room` bytes short of the limit. The earlier replies are never written, so
 * they take no memory. */
static struct rig *with_room(struct rig *rig, size_t room)
{
    if (!rig->keyspace) {
        rig_start(rig, GIB);
        rig_push(rig, JOBS, 0, JOB_COUNT, JOB_SIZE);
        buffer_reserve(&rig->reply, CALL_MAX_REPLY_SIZE + KIB);
    }
    rig->reply.size = CALL_MAX_REPLY_SIZE - room;
    return rig;
}

static void assert_has_jobs(struct rig *rig, struct slice reply, size_t count)
{
    struct buffer expected = {0};
    reply_array((struct reply){&expected, RESP2}, count);
    for (size_t number = 0; number < count; number++)
        reply_bulk((struct reply){&expected, RESP2}, rig_job(rig, number, JOB_SIZE));
    assert_true(slice_equal(reply, buffer_slice(&expected)));
    buffer_fini(&expected);
}

static void test_pop_with_a_count_stops_at_the_reply_limit(void **state)
{
    struct rig *rig = with_room(*state, JOB_SIZE * 5 / 2);
    assert_has_jobs(rig, RIG_CALL(rig, 0, SLICE("lpop"), JOBS.bytes, SLICE("5")), 2);
    rig_take(rig, JOBS, 2, JOB_COUNT, JOB_SIZE);
}

static void test_range_over_the_reply_limit_fails(void **state)
{
    const struct slice range[] = {SLICE("lrange"), JOBS.bytes, SLICE("0"), SLICE("-1")};
    struct rig *rig = with_room(*state, KIB);
    assert_has_jobs(rig, rig_call(rig, 0, range, COUNT_OF(range)), JOB_COUNT);
    assert_slice_equal(rig_call(with_room(rig, 2 * (size_t)JOB_SIZE), 0, range, COUNT_OF(range)),
                       OVER_THE_LIMIT);
}

static void test_pop_at_the_reply_limit_fails_and_takes_no_job(void **state)
{
    struct rig *rig = with_room(*state, 0);
    assert_slice_equal(RIG_CALL(rig, 0, SLICE("lpop"), JOBS.bytes), OVER_THE_LIMIT);
    assert_slice_equal(RIG_CALL(rig, 0, SLICE("lpop"), JOBS.bytes, SLICE("2")), OVER_THE_LIMIT);
    assert_int_equal(rig_length(rig, JOBS), JOB_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_pop_with_a_count_stops_at_the_reply_limit),
        STORE_TEST(test_range_over_the_reply_limit_fails),
        STORE_TEST(test_pop_at_the_reply_limit_fails_and_takes_no_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
