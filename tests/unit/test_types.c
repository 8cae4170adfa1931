/* Each type's commands beside a plain model, while garbage is half reclaimed and the store
 * restarts. Lists have test_lists.c. */

#include "tests/unit/store_testing.h"

#define ELEMENT_COUNT 12000
#define CONSUMER_COUNT 3
#define NONE (-1)

struct world {
    struct rig *rig;
    unsigned seed;
    int values[ELEMENT_COUNT]; /* of each element: a value, a score, or NONE */
    int owners[ELEMENT_COUNT]; /* of a stream's pending entries */
    int added;
    int delivered;
    struct buffer expected;
    struct buffer text;
};

typedef void step(struct world *world);

static int pick(struct world *world, int bound)
{
    return (int)test_random(&world->seed, (size_t)bound);
}

static int count_of(const int *values)
{
    int count = 0;
    for (int i = 0; i < ELEMENT_COUNT; i++)
        count += values[i] != NONE;
    return count;
}

static int take_number(struct slice *reply)
{
    struct slice text;
    assert_true(reply_take_string(reply, &text));
    return (int)strtol(text.data, NULL, 10);
}

static void run_model(struct rig *rig, step *const *steps, size_t step_count, step *check)
{
    struct world *world = NEW(struct world);
    world->rig = rig;
    world->seed = test_seed();
    memset(world->values, NONE, sizeof(world->values));
    memset(world->owners, NONE, sizeof(world->owners));
    rig_start(rig, GIB);
    for (int round = 0; round < 400; round++) {
        steps[pick(world, (int)step_count)](world);
        garbage_collect(rig->keyspace, (uint64_t)pick(world, 200));
        if (pick(world, 4) == 0)
            rig_commit(rig);
        if (pick(world, 20) == 0) {
            rig_commit(rig);
            rig_run(rig, "del k");
            rig_start(rig, GIB);
        }
        if (pick(world, 5) == 0)
            check(world);
    }
    rig_run(rig, pick(world, 2) ? "del k" : "flushdb");
    rig_collect_garbage(rig);
    rig_assert_empty(rig);
    buffer_fini(&world->expected);
    buffer_fini(&world->text);
    free(world);
}

/* Runs a scan to its end. With `stride` 2 each name has a value. */
static void check_scan(struct world *world, const char *command, int stride)
{
    bool is_seen[ELEMENT_COUNT] = {0};
    uint64_t cursor = 0;
    int count = 0;
    do {
        struct slice reply = rig_run(world->rig, "%s k %" PRIu64 " count 300", command, cursor),
                     text;
        assert_true(reply_take_string(&reply, &text));
        assert_int_equal(slice_to_unsigned(text, &cursor), 0);
        for (struct slice rest = reply; reply_take_string(&rest, &text); rest = reply, count++) {
            int number = take_number(&reply);
            assert_false(is_seen[number]);
            is_seen[number] = true;
            assert_int_equal(stride == 2 ? take_number(&reply) : 0, world->values[number]);
        }
    } while (cursor != 0);
    assert_int_equal(count, count_of(world->values));
}

static void remove_some(struct world *world, const char *command)
{
    for (int n = pick(world, 300); n > 0; n--) {
        int number = pick(world, ELEMENT_COUNT);
        assert_int_equal(integer_of(rig_run(world->rig, "%s k %05d", command, number)),
                         world->values[number] != NONE);
        world->values[number] = NONE;
    }
}

static void step_hincrby(struct world *world)
{
    for (int n = pick(world, 400); n > 0; n--) {
        int number = pick(world, ELEMENT_COUNT), change = pick(world, 1000);
        world->values[number] = MAX(world->values[number], 0) + change;
        assert_int_equal(integer_of(rig_run(world->rig, "hincrby k %05d %d", number, change)),
                         world->values[number]);
    }
}

static void step_hdel(struct world *world)
{
    remove_some(world, "hdel");
}

static void check_hash(struct world *world)
{
    assert_int_equal(integer_of(rig_run(world->rig, "hlen k")), count_of(world->values));
    check_scan(world, "hscan", 2);
}

static void test_a_hash_behaves_as_an_array_does(void **state)
{
    static step *const steps[] = {step_hincrby, step_hdel};
    run_model(*state, steps, COUNT_OF(steps), check_hash);
}

static void step_sadd(struct world *world)
{
    for (int n = pick(world, 600); n > 0; n--) {
        int number = pick(world, ELEMENT_COUNT);
        assert_int_equal(integer_of(rig_run(world->rig, "sadd k %05d", number)),
                         world->values[number] == NONE);
        world->values[number] = 0;
    }
}

static void step_srem(struct world *world)
{
    remove_some(world, "srem");
}

static void step_spop(struct world *world)
{
    int wanted = pick(world, 200), length = count_of(world->values);
    struct slice reply = rig_run(world->rig, "spop k %d", wanted), text;
    for (int n = MIN(wanted, length); n > 0; n--) {
        int number = take_number(&reply);
        assert_int_equal(world->values[number], 0);
        world->values[number] = NONE;
    }
    assert_false(reply_take_string(&reply, &text));
}

static void check_set(struct world *world)
{
    assert_int_equal(integer_of(rig_run(world->rig, "scard k")), count_of(world->values));
    check_scan(world, "sscan", 1);
}

static void test_a_set_behaves_as_an_array_does(void **state)
{
    static step *const steps[] = {step_sadd, step_srem, step_spop};
    run_model(*state, steps, COUNT_OF(steps), check_set);
}

#define SCORE_COUNT 20

/* So few scores that a member often comes back with the one that it had. */
static void step_zadd(struct world *world)
{
    for (int n = pick(world, 1500); n > 0; n--) {
        int number = pick(world, ELEMENT_COUNT), score = pick(world, SCORE_COUNT);
        assert_int_equal(integer_of(rig_run(world->rig, "zadd k %d %05d", score, number)),
                         world->values[number] == NONE);
        world->values[number] = score;
    }
}

static void step_zrem(struct world *world)
{
    remove_some(world, "zrem");
}

static void step_zremrange(struct world *world)
{
    int low = pick(world, SCORE_COUNT), high = low + pick(world, 4), count = 0;
    if (pick(world, 15) == 0)
        high = SCORE_COUNT;
    for (int i = 0; i < ELEMENT_COUNT; i++) {
        if (world->values[i] >= low && world->values[i] <= high) {
            world->values[i] = NONE;
            count++;
        }
    }
    assert_int_equal(integer_of(rig_run(world->rig, "zcount k %d %d", low, high)), count);
    assert_int_equal(integer_of(rig_run(world->rig, "zremrangebyscore k %d %d", low, high)), count);
}

static void check_zset(struct world *world)
{
    int rank = 0;
    world->expected.size = 0;
    reply_array((struct reply){&world->expected, RESP2}, (size_t)count_of(world->values));
    for (int score = 0; score < SCORE_COUNT; score++) {
        for (int i = 0; i < ELEMENT_COUNT; i++) {
            if (world->values[i] != score)
                continue;
            buffer_printf(&world->expected, "$5\r\n%05d\r\n", i);
            if (rank++ % 50 == 0)
                assert_int_equal(integer_of(rig_run(world->rig, "zrank k %05d", i)), rank - 1);
        }
    }
    assert_true(slice_equal(rig_run(world->rig, "zrange k 0 -1"), buffer_slice(&world->expected)));
    check_scan(world, "zscan", 2);
}

static void test_a_sorted_set_behaves_as_an_array_does(void **state)
{
    static step *const steps[] = {step_zadd, step_zadd, step_zadd, step_zrem, step_zremrange};
    run_model(*state, steps, COUNT_OF(steps), check_zset);
}

/* Entry n has the id n-1. */
static void step_xadd(struct world *world)
{
    rig_run(world->rig, "xgroup create k g 0 mkstream");
    for (int n = pick(world, 300); n > 0 && world->added < ELEMENT_COUNT; n--, world->added++) {
        world->values[world->added] = pick(world, 1000);
        rig_run(world->rig, "xadd k %d-1 f %d", world->added, world->values[world->added]);
    }
}

static void step_xdel_or_xtrim(struct world *world)
{
    int number = pick(world, world->added + 1) % ELEMENT_COUNT, before = count_of(world->values);
    bool trims = pick(world, 10) == 0;
    for (int i = trims ? 0 : number; i <= number; i++)
        world->values[i] = NONE;
    assert_int_equal(integer_of(trims ? rig_run(world->rig, "xtrim k minid %d-2", number)
                                      : rig_run(world->rig, "xdel k %d-1", number)),
                     before - count_of(world->values));
}

static void step_xreadgroup(struct world *world)
{
    int consumer = pick(world, CONSUMER_COUNT), count = 1 + pick(world, 200);
    struct slice reply =
        rig_run(world->rig, "xreadgroup group g %d count %d streams k >", consumer, count);
    reply_take_string(&reply, &(struct slice){0});
    for (; count > 0 && world->delivered < world->added; world->delivered++) {
        if (world->values[world->delivered] == NONE)
            continue;
        assert_int_equal(take_number(&reply), world->delivered);
        take_number(&reply);
        assert_int_equal(take_number(&reply), world->values[world->delivered]);
        world->owners[world->delivered] = consumer;
        count--;
    }
}

static void step_xack_or_xclaim(struct world *world)
{
    for (int n = pick(world, 100); n > 0 && world->added > 0; n--) {
        int number = pick(world, world->added), consumer = pick(world, CONSUMER_COUNT + 1) - 1;
        if (consumer == NONE)
            assert_int_equal(integer_of(rig_run(world->rig, "xack k g %d-1", number)),
                             world->owners[number] != NONE);
        else
            rig_run(world->rig, "xclaim k g %d 0 %d-1", consumer, number);
        if (world->owners[number] != NONE)
            world->owners[number] = world->values[number] == NONE ? NONE : consumer;
    }
}

static void check_stream(struct world *world)
{
    struct slice reply = rig_run(world->rig, "xrange k - +");
    for (int i = 0; i < world->added; i++) {
        if (world->values[i] == NONE)
            continue;
        assert_int_equal(take_number(&reply), i);
        take_number(&reply);
        assert_int_equal(take_number(&reply), world->values[i]);
    }
    assert_int_equal(integer_of(rig_run(world->rig, "xlen k")), count_of(world->values));
    for (int consumer = 0; consumer < CONSUMER_COUNT && world->added > 0; consumer++) {
        reply = rig_run(world->rig, "xpending k g - + %d %d", ELEMENT_COUNT, consumer);
        for (int i = 0; i < world->added; i++) {
            if (world->owners[i] != consumer)
                continue;
            assert_int_equal(take_number(&reply), i);
            assert_int_equal(take_number(&reply), consumer);
        }
        assert_false(reply_take_string(&reply, &(struct slice){0}));
    }
}

static void test_a_stream_and_its_group_behave_as_arrays_do(void **state)
{
    static step *const steps[] = {step_xadd, step_xdel_or_xtrim, step_xreadgroup,
                                  step_xack_or_xclaim};
    run_model(*state, steps, COUNT_OF(steps), check_stream);
}

/* Around the sizes at which it leaves its key's record, and gains a page. */
static size_t pick_size(struct world *world)
{
    static const size_t sizes[] = {0, 238, 4070, 8142, 30000};
    return sizes[pick(world, COUNT_OF(sizes))] + (size_t)pick(world, 5);
}

static void step_set(struct world *world)
{
    world->text.size = 0;
    buffer_append(&world->text, rig_job(world->rig, (uint64_t)pick(world, 1000), pick_size(world)));
    RIG_CALL(world->rig, 0, SLICE("set"), SLICE("k"), buffer_slice(&world->text));
}

static void step_bitfield(struct world *world)
{
    struct buffer *text = &world->text;
    size_t at = pick_size(world), more = at + 2 - MIN(at + 2, text->size);
    int value = pick(world, UINT16_MAX);
    memset(buffer_extend(text, more), 0, more);
    struct slice reply = rig_run(world->rig, "bitfield k set u16 %zu %d", 8 * at, value);
    slice_take(&reply, strlen("*1\r\n"));
    assert_int_equal(integer_of(reply), big_endian_read(text->data + at, 2));
    big_endian_write(text->data + at, 2, (uint64_t)value);
}

static void check_string(struct world *world)
{
    struct slice reply = rig_run(world->rig, "get k"), value = SLICE("");
    assert_true(slice_equal(reply_take_string(&reply, &value) ? value : SLICE(""),
                            buffer_slice(&world->text)));
}

static void test_a_string_behaves_as_a_buffer_does(void **state)
{
    static step *const steps[] = {step_set, step_bitfield, step_bitfield};
    run_model(*state, steps, COUNT_OF(steps), check_string);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_a_hash_behaves_as_an_array_does),
        STORE_TEST(test_a_set_behaves_as_an_array_does),
        STORE_TEST(test_a_sorted_set_behaves_as_an_array_does),
        STORE_TEST(test_a_stream_and_its_group_behave_as_arrays_do),
        STORE_TEST(test_a_string_behaves_as_a_buffer_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
