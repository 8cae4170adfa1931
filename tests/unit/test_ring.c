#include "common/base.h"
#include "common/ring.h"
#include "tests/testing.h"

/* The ring should hold the numbers from `first` up to, and without, `next`. */
static void assert_holds(const struct ring *ring, size_t first, size_t next)
{
    for (size_t number = first; number < next; number++)
        assert_int_equal(*(size_t *)ring_at(ring, number - first), number);
    assert_null(ring_at(ring, next - first));
}

static void test_order_survives_wrapping_growing_and_shrinking(void **state UNUSED)
{
    unsigned seed = test_seed();
    struct ring ring = RING_OF(size_t);
    size_t first = 0;
    size_t next = 0;
    for (int round = 0; round < 1000; round++) {
        for (size_t pushes = test_random(&seed, 200); pushes > 0; pushes--)
            *(size_t *)ring_push(&ring) = next++;
        assert_holds(&ring, first, next);
        for (size_t pops = test_random(&seed, 300); pops > 0 && first < next; pops--, first++)
            ring_pop(&ring);
        assert_holds(&ring, first, next);
    }
    ring_fini(&ring);
}

static void test_drained_ring_gives_memory_back(void **state UNUSED)
{
    struct ring ring = RING_OF(size_t);
    ring_push(&ring);
    size_t first_capacity = ring.capacity;
    while (ring.count < 10000)
        ring_push(&ring);
    while (ring.count > 0)
        ring_pop(&ring);
    assert_int_equal(ring.capacity, first_capacity);
    ring_fini(&ring);
}

static void test_ring_is_usable_after_fini(void **state UNUSED)
{
    struct ring ring = RING_OF(size_t);
    ring_push(&ring);
    ring_fini(&ring);
    *(size_t *)ring_push(&ring) = 7;
    *(size_t *)ring_push(&ring) = 8;
    assert_holds(&ring, 7, 9);
    ring_fini(&ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_order_survives_wrapping_growing_and_shrinking),
        cmocka_unit_test(test_drained_ring_gives_memory_back),
        cmocka_unit_test(test_ring_is_usable_after_fini),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
