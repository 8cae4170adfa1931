#include "server/queue/operations.h"
#include "tests/unit/lists_testing.h"

#define JOBS QUEUE("jobs")
#define JOB_COUNT 5
#define JOB_SIZE 100

/* Applies `operation` to the jobs, in an order whose results are `room` bytes short of the limit,
 * and returns how many it hands out. Those results are never written, so take no memory. */
static int64_t apply_with_room(struct rig *rig, struct operation operation, size_t room)
{
    struct operations operations = {.lists = rig->lists};
    struct buffer names = {0};
    encode_bytes(&names, JOBS.bytes);
    operation.names = buffer_slice(&names);
    size_t earlier_size = OPERATIONS_MAX_RESULTS_SIZE - room;
    buffer_reserve(&operations.results, OPERATIONS_MAX_RESULTS_SIZE + KIB);
    operations.results.size = earlier_size;

    operations_apply(&operations, &operation);

    struct slice encoded = buffer_slice(&operations.results);
    slice_take(&encoded, earlier_size);
    struct result result;
    assert_true(message_next_result(&encoded, &result));
    bool is_refused = slice_equal(message_first_item(result.values),
                                  SLICE("ERR the reply would be over the limit of 256 MiB"));
    assert_int_equal(result.shape == RESULT_ERROR, is_refused);
    int64_t count = is_refused ? -E2BIG : (int64_t)message_count_items(result.values);
    operations_fini(&operations);
    buffer_fini(&names);
    return count;
}

static struct rig *with_jobs(struct rig *rig)
{
    rig_start(rig, GIB);
    rig_push(rig, JOBS, 0, JOB_COUNT, JOB_SIZE);
    return rig;
}

static void test_pop_with_a_count_stops_at_the_reply_limit(void **state)
{
    struct rig *rig = with_jobs(*state);
    struct operation pop = {.code = OPERATION_POP_MANY, .count = JOB_COUNT};
    assert_int_equal(apply_with_room(rig, pop, JOB_SIZE * 3 / 2), 2);
    rig_take(rig, JOBS, 2, JOB_COUNT, JOB_SIZE);
}

static void test_range_over_the_reply_limit_fails(void **state)
{
    struct rig *rig = with_jobs(*state);
    struct operation range = {.code = OPERATION_RANGE, .stop = -1};
    assert_int_equal(apply_with_room(rig, range, KIB), JOB_COUNT);
    assert_int_equal(apply_with_room(rig, range, JOB_SIZE), -E2BIG);
}

static void test_pop_at_the_reply_limit_fails_and_takes_no_job(void **state)
{
    struct rig *rig = with_jobs(*state);
    assert_int_equal(apply_with_room(rig, (struct operation){.code = OPERATION_POP}, 0), -E2BIG);
    assert_int_equal(lists_length(rig->lists, JOBS), JOB_COUNT);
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
