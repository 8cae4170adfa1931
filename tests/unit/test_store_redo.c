/* Closing a store makes no checkpoint, so here it stands for a crash. */
#include "tests/unit/store_testing.h"

#define JOBS QUEUE("jobs")
#define JOB_SIZE 64
#define BLOCK_SIZE (4 * KIB)

/* What leave_three_entries() left in version 1, cut to the part in use. Never make it anew. */
#define VERSION_1_CRASH FANBUS_SOURCE_DIR "/tests/unit/store_version_1_crashed"

static void push_one_by_one(struct rig *rig, size_t first, size_t end)
{
    for (size_t number = first; number < end; number++) {
        keyspace_begin(rig->keyspace);
        rig_push(rig, JOBS, number, number + 1, JOB_SIZE);
        assert_int_equal(keyspace_commit(rig->keyspace), 0);
    }
}

/* LMDB has job 0 and another list. The entries delete that list, push job 1, and push job 2. */
static void leave_three_entries(struct rig *rig)
{
    rig_start(rig, GIB);
    rig_push(rig, JOBS, 0, 1, JOB_SIZE);
    rig_push(rig, QUEUE("other"), 0, 1, JOB_SIZE);
    rig_commit(rig);
    assert_true(rig_delete(rig, QUEUE("other")));
    assert_int_equal(keyspace_commit(rig->keyspace), 0);
    push_one_by_one(rig, 1, 3);
    assert_true(records_needs_checkpoint(rig->keyspace->records));
}

static void assert_reopens_with(struct rig *rig, size_t job_count, size_t other_count)
{
    rig_start(rig, GIB);
    assert_int_equal(rig_length(rig, QUEUE("other")), other_count);
    assert_int_equal(rig_length(rig, JOBS), job_count);
    rig_take(rig, JOBS, 0, job_count, JOB_SIZE);
}

static void flip_bit_in_entry(size_t entry, size_t offset)
{
    struct buffer file = read_file(REDO_PATH);
    file.data[entry * BLOCK_SIZE + offset] ^= 1;
    write_file(REDO_PATH, buffer_slice(&file));
    buffer_fini(&file);
}

static void test_entries_outlast_a_crash(void **state)
{
    leave_three_entries(*state);
    assert_reopens_with(*state, 3, 0);
    assert_int_equal(status_of(REDO_PATH).st_mode & ALLPERMS, 0600);
}

static void test_crash_of_version_1_still_recovers(void **state)
{
    install_file(VERSION_1_CRASH "/data.mdb", DATA_FILE);
    install_file(VERSION_1_CRASH "/" REDO_FILE, REDO_PATH);
    assert_reopens_with(*state, 3, 0);
    rig_commit(*state);
    rig_assert_empty(*state);
}

static void test_after_a_checkpoint_the_main_file_is_whole(void **state)
{
    struct rig *rig = *state;
    leave_three_entries(rig);
    assert_int_equal(records_checkpoint(rig->keyspace->records), 0);
    assert_false(records_needs_checkpoint(rig->keyspace->records));
    assert_int_equal(unlink(REDO_PATH), 0);
    rig_close(rig);
    assert_refused(DIRECTORY, -ESTALE, "--recover-store");
    rig_open_with(rig, (struct records_options){DIRECTORY, GIB, true});
    assert_reopens_with(rig, 3, 0);
}

static void test_torn_last_entry_is_left_out(void **state)
{
    leave_three_entries(*state);
    flip_bit_in_entry(2, 100);
    assert_reopens_with(*state, 2, 0);
}

static void test_damage_before_the_last_entry_is_refused(void **state)
{
    leave_three_entries(*state);
    rig_close(*state);
    for (size_t place = 0; place < 42; place++) {
        flip_bit_in_entry(place % 2, place / 2);
        struct buffer data = read_file(DATA_FILE), redo = read_file(REDO_PATH);
        assert_refused(DIRECTORY, -EBADMSG, REDO_FILE " is damaged");
        assert_file_is(DATA_FILE, buffer_slice(&data));
        assert_file_is(REDO_PATH, buffer_slice(&redo));
        buffer_fini(&data);
        buffer_fini(&redo);
        flip_bit_in_entry(place % 2, place / 2);
    }
}

/* The backup has job 0 and the other list. Later entries overwrite the start of its three. */
static void restore_beside_later_entries(struct rig *rig, size_t later_count)
{
    leave_three_entries(rig);
    install_file(DATA_FILE, "backup");
    assert_int_equal(records_checkpoint(rig->keyspace->records), 0);
    push_one_by_one(rig, 3, 3 + later_count);
    install_file("backup", DATA_FILE);
}

static void test_later_entries_do_not_reach_a_restored_backup(void **state)
{
    restore_beside_later_entries(*state, 2);
    assert_reopens_with(*state, 1, 1);
}

static void test_stale_entries_do_not_follow_those_of_a_restored_backup(void **state)
{
    restore_beside_later_entries(*state, 1);
    rig_start(*state, GIB);
    rig_take(*state, JOBS, 0, 1, JOB_SIZE);
    rig_commit(*state);
    assert_reopens_with(*state, 0, 1);
}

static void test_entries_still_take_room_after_a_failed_transaction(void **state)
{
    struct rig *rig = *state;
    struct records *records;
    assert_int_equal(
        records_open(&records, &(struct records_options){DIRECTORY, MIB, false}, &rig->job), 0);
    for (size_t i = 0; i < 3; i++) {
        int error = i == 2 ? -EIO : 0;
        records_begin(records);
        records_put(records, SLICE("key"), SLICE("value"));
        records_space(records)->added_size += 200 * KIB;
        records_fail(records, error);
        assert_int_equal(records_commit(records), error);
    }
    assert_int_equal(records_space(records)->added_size, 200 * KIB);
    records_close(records);
}

static void test_failed_transaction_spares_earlier_entries(void **state)
{
    struct rig *rig = *state;
    struct records *records;
    struct slice value;
    assert_int_equal(
        records_open(&records, &(struct records_options){DIRECTORY, GIB, false}, &rig->job), 0);
    const struct slice keys[] = {SLICE("in LMDB"), SLICE("in an entry"), SLICE("doomed")};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        int error = i == 2 ? -EIO : 0;
        records_begin(records);
        records_put(records, keys[i], SLICE("value"));
        records_fail(records, error);
        assert_int_equal(records_commit(records), error);
    }
    records_begin(records);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        assert_int_equal(records_get(records, keys[i], &value), i < 2);
    records_close(records);
}

static void test_file_of_a_small_store_is_reused(void **state)
{
    rig_open(*state, GIB);
    push_one_by_one(*state, 0, 1100);
    assert_int_equal(status_of(REDO_PATH).st_size, 4 * MIB);
    assert_reopens_with(*state, 1100, 0);
}

/* Each is a page, as a tree's node is. */
static void commit_pages(struct records *records, size_t count, char filling, bool are_new)
{
    char page[STORE_MAX_VALUE_SIZE];
    memset(page, filling, sizeof(page));
    records_begin(records);
    for (size_t i = 0; i < count; i++)
        records_put(records, (struct slice){(char *)&i, sizeof(i)},
                    (struct slice){page, sizeof(page)});
    records_space(records)->added_size += are_new ? count * BLOCK_SIZE : 0;
    assert_int_equal(records_commit(records), 0);
}

static void test_file_of_a_large_store_grows_and_keeps_large_rewrites_through_a_crash(void **state)
{
    struct rig *rig = *state;
    struct records_options options = {DIRECTORY, 4 * GIB, false};
    struct records *records;
    struct slice value;
    assert_int_equal(records_open(&records, &options, &rig->job), 0);
    commit_pages(records, 20000, 'a', true);
    commit_pages(records, 500, 'b', true);
    assert_false(records_needs_checkpoint(records));
    assert_int_equal(status_of(REDO_PATH).st_size, 16 * MIB);

    for (size_t i = 0; i < 7; i++)
        commit_pages(records, 500, (char)('c' + i), false);
    assert_true(records_needs_checkpoint(records));
    records_close(records);

    assert_int_equal(records_open(&records, &options, &rig->job), 0);
    records_begin(records);
    assert_true(
        records_get(records, (struct slice){(char *)&(size_t){499}, sizeof(size_t)}, &value));
    assert_int_equal(value.data[0], 'i');
    records_close(records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_entries_outlast_a_crash),
        STORE_TEST(test_crash_of_version_1_still_recovers),
        STORE_TEST(test_after_a_checkpoint_the_main_file_is_whole),
        STORE_TEST(test_torn_last_entry_is_left_out),
        STORE_TEST(test_damage_before_the_last_entry_is_refused),
        STORE_TEST(test_later_entries_do_not_reach_a_restored_backup),
        STORE_TEST(test_stale_entries_do_not_follow_those_of_a_restored_backup),
        STORE_TEST(test_entries_still_take_room_after_a_failed_transaction),
        STORE_TEST(test_failed_transaction_spares_earlier_entries),
        STORE_TEST(test_file_of_a_small_store_is_reused),
        STORE_TEST(test_file_of_a_large_store_grows_and_keeps_large_rewrites_through_a_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
