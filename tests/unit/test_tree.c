/* A tree beside an array that says which entries it should have. */

#include "server/store/types/tree.h"
#include "tests/unit/store_testing.h"

#define ENTRY_COUNT 30000

struct world {
    struct rig *rig;
    unsigned seed;
    struct record_key root;
    size_t value_sizes[ENTRY_COUNT]; /* plus one, or zero if the entry is not there */
    struct buffer key;
    size_t next; /* for a visit */
    bool is_reversed;
};

static size_t pick(struct world *world, size_t bound)
{
    return test_random(&world->seed, bound);
}

static struct tree tree_in(const struct world *world)
{
    return (struct tree){world->rig->keyspace, world->root};
}

/* Keys are in the order of their numbers. Among the last, neighbours differ only far from the
 * start.
 */
static struct slice key_of(struct world *world, size_t number)
{
    size_t shared = number < ENTRY_COUNT / 2     ? 0
                    : number < ENTRY_COUNT - 500 ? 250 + number / 2000
                                                 : 9000;
    world->key.size = 0;
    memset(buffer_extend(&world->key, shared), 0xff, shared);
    big_endian_write(buffer_extend(&world->key, 3), 3, number);
    return buffer_slice(&world->key);
}

static struct slice value_of(struct world *world, size_t number)
{
    return rig_job(world->rig, number, world->value_sizes[number] - 1);
}

static size_t rank_of(const struct world *world, size_t number)
{
    size_t rank = 0;
    for (size_t i = 0; i < number; i++)
        rank += world->value_sizes[i] > 0;
    return rank;
}

/* The span of the entries from `*first` up to, and without, `*end`. */
static struct span pick_span(struct world *world, size_t *first, size_t *end)
{
    *first = pick(world, ENTRY_COUNT);
    size_t width = pick(world, 4) ? pick(world, 600) : pick(world, ENTRY_COUNT / 2);
    *end = MIN(*first + width, ENTRY_COUNT);
    size_t rank = rank_of(world, *first);
    return (struct span){rank, rank_of(world, *end) - rank, pick(world, 2)};
}

static void step_put(struct world *world)
{
    static const size_t odd_sizes[] = {0, 900, 1762, 1763, 4072, 4073, 20000};
    size_t number = pick(world, ENTRY_COUNT),
           stride = pick(world, 2) ? 1 : pick(world, ENTRY_COUNT);
    for (size_t n = pick(world, 1000); n > 0; n--, number = (number + stride) % ENTRY_COUNT) {
        bool is_new = world->value_sizes[number] == 0;
        world->value_sizes[number] =
            1 + (pick(world, 50) ? pick(world, 20) : odd_sizes[pick(world, COUNT_OF(odd_sizes))]);
        assert_int_equal(tree_put(tree_in(world), key_of(world, number), value_of(world, number)),
                         is_new);
    }
}

static void step_remove(struct world *world)
{
    size_t number = pick(world, ENTRY_COUNT), stride = 1 + pick(world, 3);
    for (size_t n = pick(world, 500); n > 0; n--, number = (number + stride) % ENTRY_COUNT) {
        assert_int_equal(tree_remove(tree_in(world), key_of(world, number)),
                         world->value_sizes[number] > 0);
        world->value_sizes[number] = 0;
    }
}

static void step_remove_span(struct world *world)
{
    size_t first, end;
    tree_remove_span(tree_in(world), pick_span(world, &first, &end),
                     &(struct disposal){.type = TYPE_HASH});
    memset(world->value_sizes + first, 0, (end - first) * sizeof(size_t));
}

static void step_find(struct world *world)
{
    size_t number = pick(world, ENTRY_COUNT);
    struct slice value;
    assert_int_equal(tree_rank(tree_in(world), key_of(world, number)), rank_of(world, number));
    assert_int_equal(tree_get(tree_in(world), key_of(world, number), &value),
                     world->value_sizes[number] > 0);
    assert_true(world->value_sizes[number] == 0 || slice_equal(value, value_of(world, number)));
}

static bool check_entry(void *context, struct slice key, struct slice value)
{
    struct world *world = context;
    do
        world->next += world->is_reversed ? SIZE_MAX : 1;
    while (world->next < ENTRY_COUNT && world->value_sizes[world->next] == 0);
    assert_in_range(world->next, 0, ENTRY_COUNT - 1);
    assert_true(slice_equal(key, key_of(world, world->next)));
    assert_true(slice_equal(value, value_of(world, world->next)));
    return true;
}

static void step_visit(struct world *world)
{
    size_t first, end;
    struct span span = pick_span(world, &first, &end);
    world->is_reversed = span.is_reversed;
    world->next = span.is_reversed ? end : first - 1;
    tree_visit(tree_in(world), span, check_entry, world);
    if (span.count > 0)
        assert_int_equal(rank_of(world, world->next),
                         span.is_reversed ? span.first : span.first + span.count - 1);
}

static void step_commit(struct world *world)
{
    garbage_collect(world->rig->keyspace, pick(world, 300));
    rig_commit(world->rig);
    if (pick(world, 10) != 0)
        return;
    tree_remove_span(tree_in(world), (struct span){0, 1000, false},
                     &(struct disposal){.type = TYPE_HASH});
    rig_start(world->rig, GIB);
}

static void test_a_tree_behaves_as_an_array_does(void **state)
{
    static void (*const steps[])(struct world *) = {
        step_put,  step_put,  step_put,   step_remove, step_remove_span,
        step_find, step_find, step_visit, step_commit,
    };
    struct world *world = NEW(struct world);
    uint8_t height = 0;
    world->rig = *state;
    world->seed = test_seed();
    rig_start(world->rig, GIB);
    world->root = keyspace_new_id(world->rig->keyspace);
    for (int round = 0; round < 1000; round++) {
        steps[pick(world, COUNT_OF(steps))](world);
        assert_int_equal(tree_count(tree_in(world)), rank_of(world, ENTRY_COUNT));
        height = MAX(height, node_cache_get(&world->rig->keyspace->nodes, world->root)->level);
    }
    assert_true(height >= 2);
    tree_destroy(tree_in(world), TYPE_HASH, 0);
    rig_collect_garbage(world->rig);
    rig_assert_empty(world->rig);
    buffer_fini(&world->key);
    free(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {STORE_TEST(test_a_tree_behaves_as_an_array_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
