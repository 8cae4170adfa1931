#include <stdio.h>

#include "common/memory.h"
#include "server/pubsub/traffic.h"
#include "tests/testing.h"

#define START_US (100 * TRAFFIC_WINDOW_US)
#define TWO_WINDOWS_MS (2 * TRAFFIC_WINDOW_US / MILLISECOND_US - 1)

struct fixture {
    struct hash_key key;
    struct traffic traffic;
    uint64_t now_us;
    size_t samples;
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = NEW(struct fixture);
    unsigned seed = test_seed();
    for (size_t i = 0; i < sizeof(fixture->key.secret); i++)
        fixture->key.secret[i] = (unsigned char)test_random(&seed, UINT8_MAX + 1);
    traffic_init(&fixture->traffic, &fixture->key);
    fixture->now_us = START_US;
    return 0;
}

static int tear_down(void **state)
{
    traffic_fini(&((struct fixture *)*state)->traffic);
    free(*state);
    return 0;
}

static void publish(struct fixture *fixture, const char *channel, size_t size)
{
    traffic_advance(&fixture->traffic, fixture->now_us);
    if (!traffic_count(&fixture->traffic, size))
        return;
    traffic_sample(&fixture->traffic, NULL, TOPIC_CHANNEL, slice_of(channel), size);
    fixture->samples++;
}

static void publish_to_new_channel(struct fixture *fixture, size_t number)
{
    char channel[32];
    snprintf(channel, sizeof(channel), "user.%zu", number);
    publish(fixture, channel, 100);
}

/* The highest of any channel whose name starts so. */
static struct volume rate_of(struct fixture *fixture, const char *prefix)
{
    struct volume highest = {0};
    traffic_advance(&fixture->traffic, fixture->now_us);
    for (size_t i = 0; i < HEAVY_HITTERS_COUNT; i++) {
        const struct heavy_hitter *entry = &fixture->traffic.channels.slots[i];
        struct volume rate = traffic_rate(&fixture->traffic, entry, fixture->now_us);
        if (entry->label.size > strlen(prefix) && rate.messages > highest.messages &&
            memcmp(entry->label.data + 1, prefix, strlen(prefix)) == 0)
            highest = rate;
    }
    return highest;
}

static void test_light_traffic_is_counted_exactly_and_then_forgotten(void **state)
{
    struct fixture *fixture = *state;
    for (size_t i = 0; i < 30; i++)
        publish(fixture, "news", 7);
    fixture->now_us += TRAFFIC_WINDOW_US;
    assert_float_equal(rate_of(fixture, "news").messages, 10, 1e-6);
    assert_float_equal(rate_of(fixture, "news").bytes, 70, 1e-6);
    fixture->now_us += TRAFFIC_WINDOW_US;
    assert_float_equal(rate_of(fixture, "news").messages, 0, 0);
}

static void test_floods_of_messages_and_of_bytes_stand_out_among_a_million_channels(void **state)
{
    struct fixture *fixture = *state;
    for (size_t ms = 0; ms < TWO_WINDOWS_MS; ms++, fixture->now_us += MILLISECOND_US) {
        for (size_t i = 0; i < 200; i++) {
            publish_to_new_channel(fixture, ms * 200 + i);
            if (i % 4 == 0)
                publish(fixture, "small", 1);
        }
        if (ms % 100 == 0)
            publish(fixture, "large", MIB);
    }
    assert_in_range(rate_of(fixture, "small").messages, 42500, 57500);
    assert_in_range(rate_of(fixture, "large").bytes, 9 * MIB, 11 * MIB);
    assert_true(rate_of(fixture, "user.").messages < 1);
    assert_in_range(fixture->samples, 1000, 25000);
}

static void test_channels_that_take_turns_get_equal_rates(void **state)
{
    struct fixture *fixture = *state;
    for (size_t ms = 0; ms < TWO_WINDOWS_MS; ms++, fixture->now_us += MILLISECOND_US)
        for (size_t i = 0; i < 128; i++)
            publish(fixture, i % 2 ? "odd" : "even", 0);
    assert_in_range(rate_of(fixture, "odd").messages, 57600, 70400);
    assert_in_range(rate_of(fixture, "even").messages, 57600, 70400);
}

static void test_a_quiet_channel_is_seen_again_after_a_flood(void **state)
{
    struct fixture *fixture = *state;
    for (size_t i = 0; i < 1000; i++)
        publish(fixture, "large", MIB);
    fixture->now_us += 2 * TRAFFIC_WINDOW_US;
    publish(fixture, "quiet", 1);
    assert_true(rate_of(fixture, "quiet").messages > 0);
    assert_float_equal(rate_of(fixture, "large").messages, 0, 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_light_traffic_is_counted_exactly_and_then_forgotten),
        TEST(test_floods_of_messages_and_of_bytes_stand_out_among_a_million_channels),
        TEST(test_channels_that_take_turns_get_equal_rates),
        TEST(test_a_quiet_channel_is_seen_again_after_a_flood),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
