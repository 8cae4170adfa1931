#include <stdio.h>

#include "common/memory.h"
#include "server/client/client.h"
#include "server/pubsub/registry.h"
#include "tests/testing.h"

#define SUBSCRIBERS 4
#define NAMES 40

struct fixture {
    struct hash_key key;
    struct stats stats;
    struct registry registry;
    struct subscriber subscribers[SUBSCRIBERS];
    struct client clients[SUBSCRIBERS];
    char names[NAMES][8];
    bool model[TOPIC_KINDS][NAMES][SUBSCRIBERS];
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    registry_init(&fixture->registry, &fixture->key, &fixture->stats, (struct registry_summary){0});
    for (size_t i = 0; i < SUBSCRIBERS; i++)
        fixture->subscribers[i].client = &fixture->clients[i];
    for (size_t i = 0; i < NAMES; i++)
        snprintf(fixture->names[i], sizeof(fixture->names[i]), "n%zu", i);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    for (size_t i = 0; i < SUBSCRIBERS; i++) {
        registry_unsubscribe_all(&fixture->registry, &fixture->subscribers[i]);
        assert_memory_equal(fixture->subscribers[i].topics, (struct subscriber){0}.topics,
                            sizeof(fixture->subscribers[i].topics));
    }
    assert_int_equal(stats_get(&fixture->stats, STAT_SUBSCRIBERS), 0);
    registry_fini(&fixture->registry);
    free(fixture);
    return 0;
}

static bool count_name(void *count, struct slice name UNUSED)
{
    ++*(size_t *)count;
    return true;
}

/* Returns the number of subscriptions of that kind. */
static size_t assert_kind_matches_model(struct fixture *fixture, enum topic_kind kind)
{
    size_t topics = 0;
    size_t subscriptions = 0;
    for (size_t name = 0; name < NAMES; name++) {
        struct topic *topic =
            registry_find(&fixture->registry, kind, slice_of(fixture->names[name]));
        for (size_t who = 0; who < SUBSCRIBERS; who++)
            assert_int_equal(topic && topic_find(topic, &fixture->clients[who]),
                             fixture->model[kind][name][who]);
        assert_true(!topic || topic->count > 0);
        topics += topic != NULL;
        subscriptions += topic ? topic->count : 0;
    }
    size_t visited = 0;
    registry_visit(&fixture->registry, kind, count_name, &visited);
    assert_int_equal(visited, topics);
    assert_int_equal(registry_count_on_node(&fixture->registry, kind), topics);
    return subscriptions;
}

static void assert_matches_model(struct fixture *fixture)
{
    size_t by_topic = 0;
    for (enum topic_kind kind = 0; kind < TOPIC_KINDS; kind++)
        by_topic += assert_kind_matches_model(fixture, kind);
    size_t by_subscriber = 0;
    size_t subscribers = 0;
    for (size_t who = 0; who < SUBSCRIBERS; who++) {
        by_subscriber += subscriber_count(&fixture->subscribers[who]);
        subscribers += subscriber_count(&fixture->subscribers[who]) > 0;
    }
    assert_int_equal(by_subscriber, by_topic);
    assert_int_equal(stats_get(&fixture->stats, STAT_SUBSCRIPTIONS), by_topic);
    assert_int_equal(stats_get(&fixture->stats, STAT_SUBSCRIBERS), subscribers);
}

static void test_random_changes_agree_with_a_plain_table(void **state)
{
    struct fixture *fixture = *state;
    unsigned seed = test_seed();
    for (size_t step = 0; step < 6000; step++) {
        enum topic_kind kind = (enum topic_kind)test_random(&seed, TOPIC_KINDS);
        size_t name = test_random(&seed, NAMES);
        size_t who = test_random(&seed, SUBSCRIBERS);
        bool joins = test_random(&seed, 10) < (step < 2000 ? 8 : 1);
        struct slice text = slice_of(fixture->names[name]);
        if (joins)
            registry_subscribe(&fixture->registry, &fixture->subscribers[who], kind, text, step);
        else
            registry_unsubscribe(&fixture->registry, &fixture->subscribers[who], kind, text);
        fixture->model[kind][name][who] = joins;
        assert_matches_model(fixture);
    }
}

static void test_subscribing_again_keeps_the_age_that_replay_goes_by(void **state)
{
    struct fixture *fixture = *state;
    struct registry *registry = &fixture->registry;
    struct subscriber *subscriber = &fixture->subscribers[0];
    registry_subscribe(registry, subscriber, TOPIC_CHANNEL, SLICE("a"), 10);
    registry_subscribe(registry, subscriber, TOPIC_CHANNEL, SLICE("a"), 20);
    registry_subscribe(registry, subscriber, TOPIC_SHARD, SLICE("a"), 30);

    assert_int_equal(
        topic_subscriptions(registry_find(registry, TOPIC_CHANNEL, SLICE("a")))->since_us, 10);
    assert_int_equal(
        topic_subscriptions(registry_find(registry, TOPIC_SHARD, SLICE("a")))->since_us, 30);
    assert_int_equal(subscriber->since_us, 10);

    registry_unsubscribe_all(registry, subscriber);
    registry_subscribe(registry, subscriber, TOPIC_CHANNEL, SLICE("a"), 40);
    assert_int_equal(subscriber->since_us, 40);
}

static void test_a_pattern_is_indexed_until_its_last_subscriber_leaves(void **state)
{
    struct fixture *fixture = *state;
    struct registry *registry = &fixture->registry;
    void *const *found;
    registry_subscribe(registry, &fixture->subscribers[2], TOPIC_CHANNEL, SLICE("*"), 0);
    for (size_t who = 0; who < 2; who++)
        registry_subscribe(registry, &fixture->subscribers[who], TOPIC_PATTERN, SLICE("a*"), 0);

    for (size_t who = 0; who < 2; who++) {
        assert_int_equal(
            glob_index_match(registry->patterns, SLICE("ab"), &found, &(size_t){0}, SIZE_MAX), 1);
        assert_slice_equal(topic_name(found[0]), "a*");
        registry_unsubscribe(registry, &fixture->subscribers[who], TOPIC_PATTERN, SLICE("a*"));
    }
    assert_int_equal(
        glob_index_match(registry->patterns, SLICE("ab"), &found, &(size_t){0}, SIZE_MAX), 0);
}

static bool count_up_to_three(void *count, struct slice name)
{
    return count_name(count, name) && *(size_t *)count < 3;
}

static void test_a_visit_stops_when_asked_to(void **state)
{
    struct fixture *fixture = *state;
    for (size_t name = 0; name < NAMES; name++)
        registry_subscribe(&fixture->registry, &fixture->subscribers[0], TOPIC_CHANNEL,
                           slice_of(fixture->names[name]), 0);
    size_t visited = 0;
    registry_visit(&fixture->registry, TOPIC_CHANNEL, count_up_to_three, &visited);
    assert_int_equal(visited, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_random_changes_agree_with_a_plain_table, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(test_subscribing_again_keeps_the_age_that_replay_goes_by,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_pattern_is_indexed_until_its_last_subscriber_leaves,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(test_a_visit_stops_when_asked_to, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
