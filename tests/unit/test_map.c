#include "common/map.h"
#include "tests/testing.h"

#define KEYS 2000

/* Few distinct hashes, so that entries collide, wrap around and get displaced. */
static uint64_t poor_hash(size_t key)
{
    return key % 97 * 31;
}

static struct map_slot *find(const struct map *map, size_t key)
{
    for (struct map_slot *slot = map_first(map, poor_hash(key)); slot; slot = map_next(map, slot))
        if (slot->value.number == key)
            return slot;
    return NULL;
}

static void test_map_agrees_with_a_plain_array(void **state UNUSED)
{
    unsigned seed = test_seed();
    struct map map = {0};
    bool present[KEYS] = {0};

    for (int step = 0; step < 50000; step++) {
        size_t key = test_random(&seed, KEYS);
        struct map_slot *slot = find(&map, key);
        assert_int_equal(slot != NULL, present[key]);
        if (slot)
            map_remove(&map, slot);
        else
            map_add(&map, poor_hash(key), (union map_value){.number = key});
        present[key] = !present[key];
    }

    size_t walked = 0;
    for (struct map_slot *slot = map_walk(&map, NULL); slot; slot = map_walk(&map, slot), walked++)
        assert_true(present[slot->value.number]);
    assert_int_equal(walked, map.count);

    for (size_t key = 0; key < KEYS; key++)
        if (present[key])
            map_remove(&map, find(&map, key));
    assert_null(map.slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_map_agrees_with_a_plain_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
