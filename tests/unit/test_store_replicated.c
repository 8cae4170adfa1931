/* The records of one of several copies. Closing makes no checkpoint, so it stands for a crash. */
#include "common/blob.h"
#include "tests/unit/store_testing.h"

#define JOBS QUEUE("jobs")
#define JOB_SIZE 300

static void open_copy(struct rig *rig, const char *directory)
{
    rig_open_with(rig, (struct records_options){directory, GIB, false});
    if (records_position(rig->keyspace->records).size > 0)
        return;
    records_set_position(rig->keyspace->records, SLICE("first"));
    assert_int_equal(records_checkpoint(rig->keyspace->records), 0);
}

static void push(struct rig *rig, size_t first, size_t end)
{
    keyspace_begin(rig->keyspace);
    rig_push(rig, JOBS, first, end, JOB_SIZE);
    assert_int_equal(keyspace_commit(rig->keyspace), 0);
}

static void assert_holds(struct rig *rig, size_t count)
{
    keyspace_invalidate(rig->keyspace);
    keyspace_begin(rig->keyspace);
    assert_int_equal(rig_length(rig, JOBS), count);
    rig_take(rig, JOBS, 0, count, JOB_SIZE);
}

/* In pieces of random sizes, which cut changes anywhere. */
static void apply_to_new_copy(struct rig *rig, struct slice changes)
{
    unsigned seed = test_seed();
    struct buffer unfinished = {0};
    open_copy(rig, "other");
    while (changes.size > 0) {
        size_t size = 1 + test_random(&seed, 2000);
        struct slice piece = slice_take(&changes, MIN(size, changes.size));
        assert_int_equal(records_apply(rig->keyspace->records, &unfinished, piece), 0);
    }
    assert_int_equal(unfinished.size, 0);
    assert_int_equal(records_changes(rig->keyspace->records)->size, 0);
    buffer_fini(&unfinished);
}

static void test_only_what_has_a_position_reaches_the_disk(void **state)
{
    struct rig *rig = *state;
    open_copy(rig, DIRECTORY);
    struct records *records = rig->keyspace->records;
    push(rig, 0, 10);
    records_set_position(records, SLICE("second"));
    assert_int_equal(records_checkpoint(records), 0);

    push(rig, 10, 20);
    assert_false(records_needs_checkpoint(records));
    assert_int_equal(records_checkpoint(records), 0);

    open_copy(rig, DIRECTORY);
    assert_slice_equal(records_position(rig->keyspace->records), "second");
    assert_holds(rig, 10);
}

static void test_a_rewind_goes_back_to_the_checkpoint(void **state)
{
    struct rig *rig = *state;
    open_copy(rig, DIRECTORY);
    struct records *records = rig->keyspace->records;
    push(rig, 0, 10);
    records_set_position(records, SLICE("second"));

    assert_int_equal(records_rewind(records), 0);

    assert_slice_equal(records_position(records), "first");
    assert_int_equal(records_changes(records)->size, 0);
    assert_holds(rig, 0);
}

static void test_changes_make_the_same_store_elsewhere(void **state)
{
    struct rig *rig = *state;
    open_copy(rig, DIRECTORY);
    push(rig, 0, 100);
    push(rig, 100, 200);
    struct blob *changes = blob_from_buffer(records_changes(rig->keyspace->records));

    apply_to_new_copy(rig, changes->bytes);

    assert_holds(rig, 200);
    blob_unref(changes);
}

static void test_an_export_in_pieces_has_every_record_but_the_label(void **state)
{
    struct rig *rig = *state;
    struct buffer cursor = {0}, changes = {0};
    size_t pieces = 0;
    open_copy(rig, DIRECTORY);
    push(rig, 0, 200);
    do {
        records_export(rig->keyspace->records, &cursor, changes.size + 5000, &changes);
        pieces++;
    } while (cursor.size > 0);

    apply_to_new_copy(rig, buffer_slice(&changes));

    assert_true(pieces > 5);
    assert_holds(rig, 200);
    buffer_fini(&cursor);
    buffer_fini(&changes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_only_what_has_a_position_reaches_the_disk),
        STORE_TEST(test_a_rewind_goes_back_to_the_checkpoint),
        STORE_TEST(test_changes_make_the_same_store_elsewhere),
        STORE_TEST(test_an_export_in_pieces_has_every_record_but_the_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
