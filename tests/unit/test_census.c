#include "server/pubsub/census.h"
#include "tests/testing.h"

#define MOST_WORKERS 64
#define THREADS 4
#define TOPICS 2000

static void test_a_topic_counts_once_until_its_last_worker_lets_go(void **state UNUSED)
{
    struct census census;
    census_init(&census);
    for (int worker = 0; worker < MOST_WORKERS; worker++)
        census_add(&census, UINT64_MAX);

    for (int worker = 0; worker < MOST_WORKERS; worker++) {
        assert_int_equal(census_count(&census), 1);
        census_remove(&census, UINT64_MAX);
    }
    assert_int_equal(census_count(&census), 0);
    census_fini(&census);
}

static void test_every_bit_of_a_hash_tells_topics_apart(void **state UNUSED)
{
    struct census census;
    census_init(&census);
    census_add(&census, 0);
    for (int bit = 0; bit < 64; bit++)
        census_add(&census, UINT64_C(1) << bit);

    assert_int_equal(census_count(&census), 65);
    census_fini(&census);
}

static void *keep_every_other_topic(void *census)
{
    for (uint64_t topic = 0; topic < TOPICS; topic++)
        census_add(census, topic * UINT64_C(0x9e3779b97f4a7c15));
    for (uint64_t topic = 0; topic < TOPICS; topic += 2)
        census_remove(census, topic * UINT64_C(0x9e3779b97f4a7c15));
    return NULL;
}

static void test_workers_may_count_at_the_same_time(void **state UNUSED)
{
    struct census census;
    census_init(&census);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, keep_every_other_topic, &census), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    assert_int_equal(census_count(&census), TOPICS / 2);
    census_fini(&census);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_topic_counts_once_until_its_last_worker_lets_go),
        cmocka_unit_test(test_every_bit_of_a_hash_tells_topics_apart),
        cmocka_unit_test(test_workers_may_count_at_the_same_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
