#include "common/memory.h"
#include "server/calls/skip_queue.h"
#include "server/pubsub/registry.h"
#include "tests/testing.h"

#define WORKERS 3
#define BY_NAME 1
#define FOR_ALL 2

struct fixture {
    struct hash_key key;
    struct interest interests[WORKERS];
    struct function_table functions;
    struct buffer records;
    struct split *split;
    struct skip_queue queue;
};

static int set_up(void **state)
{
    static const struct function functions[] = {{.number = BY_NAME, FUNCTION_BY_NAME},
                                                {.number = FOR_ALL}};
    struct fixture *fixture = *state = NEW(struct fixture);
    /* Fixed, since names that share a bit would change what is expected. */
    for (size_t i = 0; i < sizeof(fixture->key.secret); i++)
        fixture->key.secret[i] = (unsigned char)hash_number(i);
    function_table_add(&fixture->functions, functions, COUNT_OF(functions), fixture);
    skip_queue_init(&fixture->queue);
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    skip_queue_fini(&fixture->queue);
    buffer_fini(&fixture->records);
    free(fixture->split);
    free(fixture);
    return 0;
}

static void want(struct fixture *fixture, size_t worker, const char *name)
{
    interest_add(&fixture->interests[worker], hash_bytes(&fixture->key, slice_of(name)));
}

/* Each letter is a record's name. */
static const struct share *split(struct fixture *fixture, const char *letters)
{
    for (; *letters; letters++)
        record_append(&fixture->records,
                      &(struct record){BY_NAME, .name = {letters, 1}, .body = SLICE("body")});
    fixture->split = split_new(&(struct splitter){&fixture->key, fixture->interests, WORKERS},
                               &fixture->functions, buffer_slice(&fixture->records));
    return fixture->split ? fixture->split->shares : NULL;
}

static void assert_share(const struct share *share, const char *letters, const uint32_t *indexes)
{
    struct slice records = share->records;
    struct record record = {.name = SLICE("?")};
    assert_false(share->is_whole);
    assert_int_equal(share->count, strlen(letters));
    assert_memory_equal(share->indexes, indexes, share->count * sizeof(*indexes));
    for (size_t i = 0; i < share->count; i++) {
        assert_true(record_next(&records, &record));
        assert_int_equal(record.name.data[0], letters[i]);
    }
    assert_int_equal(records.size, 0);
}

static bool is_skipped(struct fixture *fixture, const struct share *share, uint64_t sequence)
{
    return skip_queue_offer(&fixture->queue, &fixture->interests[0], share,
                            (struct skipped_batch){{1, sequence}, 0});
}

static size_t take_skipped(struct fixture *fixture, bool has_posted)
{
    struct buffer taken = skip_queue_take(&fixture->queue, has_posted);
    size_t count = taken.size / sizeof(struct skipped_batch);
    buffer_fini(&taken);
    return count;
}

static void test_a_worker_gets_the_records_of_its_names_in_order(void **state)
{
    struct fixture *fixture = *state;
    want(fixture, 0, "a");
    want(fixture, 0, "b");
    want(fixture, 1, "b");

    const struct share *shares = split(fixture, "xaabxxbx");

    assert_int_equal(fixture->split->record_count, 8);
    assert_share(&shares[0], "aabb", (uint32_t[]){1, 2, 3, 6});
    assert_share(&shares[1], "bb", (uint32_t[]){3, 6});
    assert_share(&shares[2], "", (uint32_t[]){0});
}

static void test_a_worker_that_wants_most_or_all_runs_the_batch_itself(void **state)
{
    struct fixture *fixture = *state;
    want(fixture, 0, "a");
    interest_set_all(&fixture->interests[1], true);
    const struct share *shares = split(fixture, "aax");
    assert_false(share_holds(&shares[0], &fixture->interests[0]));
    assert_false(share_holds(&shares[1], &fixture->interests[1]));
    assert_true(share_holds(&shares[2], &fixture->interests[2]));
}

static void test_a_batch_with_a_call_for_every_worker_is_not_split(void **state)
{
    struct fixture *fixture = *state;
    record_append(&fixture->records,
                  &(struct record){.function = FOR_ALL, .name = SLICE("a"), .body = SLICE("")});
    assert_null(split(fixture, "ab"));
}

static void test_a_new_name_or_pattern_voids_a_share(void **state)
{
    struct fixture *fixture = *state;
    const struct share *shares = split(fixture, "ab");
    want(fixture, 0, "a");
    interest_set_all(&fixture->interests[1], true);
    assert_false(is_skipped(fixture, &shares[0], 1));
    assert_false(share_holds(&shares[0], &fixture->interests[0]));
    assert_false(share_holds(&shares[1], &fixture->interests[1]));
}

static void test_a_skipped_batch_never_overtakes_a_posted_one(void **state)
{
    struct fixture *fixture = *state;
    const struct share *empty = split(fixture, "x");
    assert_true(is_skipped(fixture, empty, 1));
    assert_false(is_skipped(fixture, NULL, 2));
    assert_false(is_skipped(fixture, empty, 3));

    assert_int_equal(take_skipped(fixture, true), 1);
    assert_int_equal(take_skipped(fixture, true), 0);
    assert_true(is_skipped(fixture, empty, 4));
}

static void test_a_sleeping_worker_is_woken_before_stamps_pile_up(void **state)
{
    struct fixture *fixture = *state;
    const struct share *empty = split(fixture, "x");
    uint64_t count = 0;
    while (count < 100000 && is_skipped(fixture, empty, count))
        count++;
    assert_in_range(count, 100, 10000);
    assert_int_equal(take_skipped(fixture, true), count);
}

static void test_a_registry_forgets_old_names_and_keeps_those_in_use(void **state)
{
    struct fixture *fixture = *state;
    struct interest *interest = &fixture->interests[0];
    struct stats stats = {0};
    struct topic_counts counts[TOPIC_KINDS];
    struct registry registry;
    struct subscriber subscriber = {.client = (void *)fixture};
    for (size_t kind = 0; kind < TOPIC_KINDS; kind++)
        topic_counts_init(&counts[kind]);
    registry_init(&registry, &fixture->key, &stats, (struct registry_summary){counts, interest});
    registry_subscribe(&registry, &subscriber, TOPIC_CHANNEL, SLICE("channel"), 0);
    registry_subscribe(&registry, &subscriber, TOPIC_SHARD, SLICE("shard"), 0);
    registry_subscribe(&registry, &subscriber, TOPIC_PATTERN, SLICE("*"), 0);
    assert_true(interest->has_all);

    for (size_t i = 0; i < 10000; i++) {
        struct slice name = {(char *)&i, sizeof(i)};
        registry_subscribe(&registry, &subscriber, TOPIC_CHANNEL, name, 0);
        registry_unsubscribe(&registry, &subscriber, TOPIC_CHANNEL, name);
    }

    assert_true(interest_has(interest, hash_bytes(&fixture->key, SLICE("channel"))));
    assert_true(interest_has(interest, hash_bytes(&fixture->key, SLICE("shard"))));
    assert_false(interest_has(
        interest, hash_bytes(&fixture->key, (struct slice){(char *)&(size_t){0}, sizeof(size_t)})));
    registry_unsubscribe_all(&registry, &subscriber);
    assert_false(interest->has_all);
    registry_fini(&registry);
    for (size_t kind = 0; kind < TOPIC_KINDS; kind++)
        topic_counts_fini(&counts[kind]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
        TEST(test_a_worker_gets_the_records_of_its_names_in_order),
        TEST(test_a_worker_that_wants_most_or_all_runs_the_batch_itself),
        TEST(test_a_batch_with_a_call_for_every_worker_is_not_split),
        TEST(test_a_new_name_or_pattern_voids_a_share),
        TEST(test_a_skipped_batch_never_overtakes_a_posted_one),
        TEST(test_a_sleeping_worker_is_woken_before_stamps_pile_up),
        TEST(test_a_registry_forgets_old_names_and_keeps_those_in_use),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
