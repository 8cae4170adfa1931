#include "server/pubsub/topic_counts.h"
#include "tests/testing.h"

#define MOST_WORKERS 64
#define THREADS 4
#define TOPICS 2000

static void test_a_topic_counts_once_until_its_last_worker_lets_go(void **state UNUSED)
{
    struct topic_counts topic_counts;
    topic_counts_init(&topic_counts);
    for (int worker = 0; worker < MOST_WORKERS; worker++)
        topic_counts_add(&topic_counts, UINT64_MAX);

    for (int worker = 0; worker < MOST_WORKERS; worker++) {
        assert_int_equal(topic_counts_count(&topic_counts), 1);
        topic_counts_remove(&topic_counts, UINT64_MAX);
    }
    assert_int_equal(topic_counts_count(&topic_counts), 0);
    topic_counts_fini(&topic_counts);
}

static void test_every_bit_of_a_hash_tells_topics_apart(void **state UNUSED)
{
    struct topic_counts topic_counts;
    topic_counts_init(&topic_counts);
    topic_counts_add(&topic_counts, 0);
    for (int bit = 0; bit < 64; bit++)
        topic_counts_add(&topic_counts, UINT64_C(1) << bit);

    assert_int_equal(topic_counts_count(&topic_counts), 65);
    topic_counts_fini(&topic_counts);
}

static void *keep_every_other_topic(void *topic_counts)
{
    for (uint64_t topic = 0; topic < TOPICS; topic++)
        topic_counts_add(topic_counts, topic * UINT64_C(0x9e3779b97f4a7c15));
    for (uint64_t topic = 0; topic < TOPICS; topic += 2)
        topic_counts_remove(topic_counts, topic * UINT64_C(0x9e3779b97f4a7c15));
    return NULL;
}

static void test_workers_may_count_at_the_same_time(void **state UNUSED)
{
    struct topic_counts topic_counts;
    topic_counts_init(&topic_counts);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, keep_every_other_topic, &topic_counts),
                         0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    assert_int_equal(topic_counts_count(&topic_counts), TOPICS / 2);
    topic_counts_fini(&topic_counts);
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
