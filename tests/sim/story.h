/* What the stories share: each gets a new sim, seeded by TEST_SEED, as its state. */
#pragma once

#include "tests/sim/sim.h"
#include "tests/testing.h"

#define STORY(test) cmocka_unit_test_setup_teardown(test, story_begin, story_end)

#define assert_next_message(client, message) assert_ptr_equal(sim_next_message(client), message)

static inline int story_begin(void **state)
{
    *state = sim_new(test_seed());
    return 0;
}

static inline int story_end(void **state)
{
    sim_free(*state);
    return 0;
}

/* Starts a cluster of `count` nodes and returns a subscriber on the last of them. */
static inline struct sim_client *start_with_reader(struct sim *sim, unsigned count)
{
    sim_start_cluster(sim, count);
    return sim_subscribe(sim, count - 1);
}

/* Returns how many milliseconds passed before the node served clients. */
static inline uint64_t start_and_join(struct sim *sim, enum node node, unsigned seeds)
{
    sim_settings(sim, node)->seeds = seeds;
    sim_start(sim, node);
    uint64_t waited_ms = 0;
    for (; !sim_is_serving(sim, node); sim_advance_ms(sim, 1))
        assert_true(waited_ms++ < MINUTE_MS);
    return waited_ms;
}

static inline void heal_and_settle(struct sim *sim)
{
    sim_heal(sim);
    sim_settle(sim);
}

/* Publishes `count` messages, one every `pause_us`. Returns how many had no reply by then. */
static inline size_t publish_steadily(struct sim *sim, enum node node, size_t count, size_t size,
                                      uint64_t pause_us)
{
    size_t delayed = 0;
    for (; count > 0; count--) {
        const struct sim_message *message = sim_publish_sized(sim, node, size, 0);
        sim_advance_us(sim, pause_us);
        delayed += !message->answered_step;
    }
    return delayed;
}
