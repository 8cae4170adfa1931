#include "server/pubsub/registry.h"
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

/* Subscriber i's seat has the index i. */
static void assert_seated(struct topic *topic, const struct subscriber *subscribers, size_t count,
                          const bool *is_seated)
{
    size_t seated = 0;
    for (size_t i = 0; i < count; i++) {
        struct seat *seat = topic_find_seat(topic, &subscribers[i]);
        assert_int_equal(seat != NULL, is_seated[i]);
        if (!seat)
            continue;
        seated++;
        assert_int_equal(seat->index, i);
        assert_in_range(seat - topic_seats(topic), 0, topic->count - 1);
    }
    assert_int_equal(topic->count, seated);
}

static void come_and_go(unsigned *seed, size_t count)
{
    static struct subscriber subscribers[SUBSCRIBERS];
    bool is_seated[SUBSCRIBERS] = {false};
    struct topic *topic = topic_new(SLICE("news"));
    for (int step = 0; step < 1000 || topic->count > 0; step++) {
        size_t i = test_random(seed, count);
        if (is_seated[i])
            topic_remove_seat(topic, topic_find_seat(topic, &subscribers[i]));
        else if (step < 1000)
            topic_add_seat(topic, (struct seat){&subscribers[i], 0, (uint32_t)i});
        is_seated[i] = !is_seated[i] && step < 1000;
        assert_seated(topic, subscribers, count, is_seated);
    }
    free(topic);
}

static void test_seats_are_found_between_none_one_and_a_few(void **state UNUSED)
{
    unsigned seed = test_seed();
    come_and_go(&seed, 3);
}

static void test_seats_are_found_while_a_crowd_grows_and_shrinks(void **state UNUSED)
{
    unsigned seed = test_seed();
    come_and_go(&seed, SUBSCRIBERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_topic_keeps_its_own_copy_of_any_name),
        cmocka_unit_test(test_seats_are_found_between_none_one_and_a_few),
        cmocka_unit_test(test_seats_are_found_while_a_crowd_grows_and_shrinks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
