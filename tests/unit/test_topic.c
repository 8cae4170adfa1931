#include "server/client/client.h"
#include "server/pubsub/topic.h"
#include "tests/testing.h"

#define SUBSCRIBERS 300

static void test_a_topic_keeps_its_own_copy_of_any_name(void **state UNUSED)
{
    char name[] = "a\0b";
    struct topic *topic = topic_new((struct slice){name, 3});
    name[0] = 'x';
    assert_true(slice_equal(topic_name(topic), SLICE("a\0b")));
    free(topic);
}

/* Subscriber i's subscription has the index i. */
static void assert_subscribed(struct topic *topic, const struct client *subscribers, size_t count,
                              const bool *is_in)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        struct subscription *subscription = topic_find(topic, &subscribers[i]);
        assert_int_equal(subscription != NULL, is_in[i]);
        if (!subscription)
            continue;
        found++;
        assert_int_equal(subscription->index, i);
        assert_in_range(subscription - topic_subscriptions(topic), 0, topic->count - 1);
    }
    assert_int_equal(topic->count, found);
}

static void come_and_go(unsigned *seed, size_t count)
{
    static struct client subscribers[SUBSCRIBERS];
    bool is_in[SUBSCRIBERS] = {false};
    struct topic *topic = topic_new(SLICE("news"));
    for (int step = 0; step < 1000 || topic->count > 0; step++) {
        size_t i = test_random(seed, count);
        if (is_in[i])
            topic_remove(topic, topic_find(topic, &subscribers[i]));
        else if (step < 1000)
            topic_add(topic, (struct subscription){&subscribers[i], 0, (uint32_t)i, 0});
        is_in[i] = !is_in[i] && step < 1000;
        assert_subscribed(topic, subscribers, count, is_in);
    }
    free(topic);
}

static void test_subscriptions_are_found_between_none_one_and_a_few(void **state UNUSED)
{
    unsigned seed = test_seed();
    come_and_go(&seed, 3);
}

static void test_subscriptions_are_found_while_many_come_and_go(void **state UNUSED)
{
    unsigned seed = test_seed();
    come_and_go(&seed, SUBSCRIBERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_topic_keeps_its_own_copy_of_any_name),
        cmocka_unit_test(test_subscriptions_are_found_between_none_one_and_a_few),
        cmocka_unit_test(test_subscriptions_are_found_while_many_come_and_go),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
