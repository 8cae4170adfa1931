#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>

#include "tests/unit/store_testing.h"

#define JOBS QUEUE("jobs")
#define TAKEN QUEUE("taken")
#define DISK_SIZE (32 * MIB)

static int lift_limits(void **state)
{
    limit_file_size(RLIM_INFINITY);
    umount2(DIRECTORY, MNT_DETACH);
    return rig_teardown(state);
}

static void mount_small_disk(void)
{
    if (unshare(CLONE_NEWNS) != 0)
        skip();
    assert_int_equal(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    assert_int_equal(mkdir(DIRECTORY, S_IRWXU), 0);
    /* DISK_SIZE for LMDB, and the redo file. */
    assert_int_equal(mount("tmpfs", DIRECTORY, "tmpfs", 0, "size=36m"), 0);
}

static void use_up_the_disk(void)
{
    static const char block[4 * KIB];
    int fd = open(DIRECTORY "/other", O_WRONLY | O_CREAT, S_IRUSR);
    while (write(fd, block, sizeof(block)) > 0)
        continue;
    assert_int_equal(errno, ENOSPC);
    close(fd);
}

/* Pushes until even a fresh transaction is refused, and returns the number of jobs pushed. */
static size_t fill(struct rig *rig, size_t job_size, int refusal)
{
    size_t count = 0, before;
    do {
        rig_commit(rig);
        before = count;
        for (; store_space_check_add(rig_space(rig), item_cost(job_size)) == 0; count++)
            rig_push(rig, JOBS, count, count + 1, job_size);
    } while (count > before);
    assert_int_equal(store_space_check_add(rig_space(rig), item_cost(job_size)), refusal);
    return count;
}

/* Empties the queue of its `count` jobs in every way there is. */
static void work_off(struct rig *rig, size_t count, size_t job_size)
{
    size_t moved = MIN(count / 4, 50);
    for (size_t number = 0; number < moved; number++) {
        struct slice reply =
            RIG_CALL(rig, 0, SLICE("lmove"), JOBS.bytes, TAKEN.bytes, SLICE("left"), SLICE("left"));
        assert_int_equal(reply.data[0], '$');
        rig_commit(rig);
    }
    for (size_t number = 0; number < moved; number++) {
        assert_int_equal(list_remove_values(rig_key(rig, TAKEN), LIST_LEFT, UINT64_MAX,
                                            rig_job(rig, number, job_size)),
                         1);
        rig_commit(rig);
    }
    rig_take(rig, JOBS, moved, count / 4, job_size);
    rig_commit(rig);
    list_trim(rig_key(rig, JOBS), 0, count / 4 + 1);
    rig_commit(rig);
    assert_true(rig_delete(rig, JOBS));
    rig_collect_garbage(rig);
}

/* However often the store fills up, and with whatever, it then takes `capacity` again. */
static void fill_and_work_off(struct rig *rig, size_t capacity, int refusal)
{
    static const size_t job_sizes[] = {256, 6000, MIB, 1000, 50000};
    for (size_t i = 0; i < COUNT_OF(job_sizes); i++) {
        size_t count = fill(rig, job_sizes[i], refusal);
        assert_in_range(count * job_sizes[i], capacity * 3 / 4, capacity);
        work_off(rig, count, job_sizes[i]);
    }
}

static void test_full_store_refuses_only_pushes(void **state)
{
    rig_start(*state, 8 * MIB);
    fill_and_work_off(*state, 8 * MIB, -EDQUOT);
    assert_in_range(status_of(DATA_FILE).st_size, 8 * MIB, DISK_SIZE);
}

static void test_full_disk_refuses_only_pushes(void **state)
{
    mount_small_disk();
    rig_start(*state, GIB);
    fill_and_work_off(*state, DISK_SIZE - 8 * MIB, -ENOSPC);
}

static void test_file_size_limit_acts_as_a_full_disk(void **state)
{
    limit_file_size(16 * MIB);
    rig_start(*state, GIB);
    fill_and_work_off(*state, 8 * MIB, -ENOSPC);
}

static void test_headroom_outlasts_others_filling_the_disk(void **state)
{
    struct rig *rig = *state;
    mount_small_disk();
    rig_start(rig, GIB);
    use_up_the_disk();
    size_t count = fill(rig, 256, -ENOSPC);
    rig_start(rig, GIB);
    work_off(rig, count, 256);

    assert_int_equal(store_space_check_add(rig_space(rig), 16 * MIB), -ENOSPC);
    assert_int_equal(unlink(DIRECTORY "/other"), 0);
    assert_int_equal(store_space_check_add(rig_space(rig), 16 * MIB), 0);
}

/* Leaves what mdb_copy would: only the pages that have been written. */
static void drop_the_headroom(void)
{
    struct buffer file = read_file(DATA_FILE);
    while (file.data[file.size - 1] == 0)
        file.size--;
    assert_int_equal(truncate(DATA_FILE, (off_t)roundup(file.size, (size_t)getpagesize())), 0);
    buffer_fini(&file);
}

static void test_backup_restored_to_a_nearly_full_disk_can_be_worked_off(void **state)
{
    struct rig *rig = *state;
    mount_small_disk();
    rig_start(rig, GIB);
    rig_push(rig, JOBS, 0, 1000, 256);
    rig_commit(rig);
    rig_close(rig);
    drop_the_headroom();
    use_up_the_disk();
    assert_int_equal(unlink(REDO_PATH), 0);

    rig_open_with(rig, (struct records_options){DIRECTORY, GIB, true});
    keyspace_begin(rig->keyspace);
    for (size_t number = 0; number < 1000; number += 10) {
        rig_take(rig, JOBS, number, number + 10, 256);
        rig_commit(rig);
    }
}

static void test_entries_of_a_crash_are_applied_on_a_full_disk(void **state)
{
    struct rig *rig = *state;
    mount_small_disk();
    rig_start(rig, GIB);
    use_up_the_disk();
    for (size_t number = 0; number < 30; number++) {
        rig_push(rig, JOBS, number, number + 1, 100000);
        rig_commit(rig);
    }
    assert_true(records_needs_checkpoint(rig->keyspace->records));
    rig_start(rig, GIB);
    rig_take(rig, JOBS, 0, 30, 100000);
    rig_commit(rig);
}

/* A sparse copy of the redo file has no blocks to overwrite. */
static void test_commit_that_the_redo_file_fails_succeeds_when_tried_again(void **state)
{
    struct rig *rig = *state;
    mount_small_disk();
    write_file(REDO_PATH, SLICE(""));
    assert_int_equal(truncate(REDO_PATH, 4 * MIB), 0);
    rig_start(rig, GIB);
    rig_push(rig, JOBS, 0, 2, 64);
    rig_commit(rig);
    use_up_the_disk();

    rig_take(rig, JOBS, 0, 1, 64);
    assert_int_equal(keyspace_commit(rig->keyspace), -ENOSPC);
    keyspace_begin(rig->keyspace);
    rig_take(rig, JOBS, 0, 1, 64);
    rig_commit(rig);
}

static void test_full_disk_asks_for_a_commit_before_the_headroom_is_gone(void **state)
{
    enum {
        LIST_COUNT = 3000,
        JOB_SIZE = 1300
    };
    struct rig *rig = *state;
    size_t number;
    struct key_name name = {0, {(const char *)&number, sizeof(number)}};
    limit_file_size(DISK_SIZE);
    rig_start(rig, GIB);
    for (number = 0; number < LIST_COUNT; number++)
        rig_push(rig, name, 0, 3, JOB_SIZE);
    assert_false(store_space_is_tight(rig_space(rig)));
    fill(rig, JOB_SIZE, -ENOSPC);

    for (number = 0; number < LIST_COUNT; number++) {
        rig_take(rig, name, 0, 1, JOB_SIZE);
        if (store_space_is_tight(rig_space(rig)))
            rig_commit(rig);
    }
    rig_commit(rig);
}

static void test_removal_too_wide_for_a_full_disk_is_refused_whole(void **state)
{
    enum {
        COUNT = 4000
    };
    struct rig *rig = *state;
    limit_file_size(DISK_SIZE);
    rig_start(rig, GIB);
    for (size_t i = 0; i < COUNT; i++)
        rig_push(rig, TAKEN, 0, 2, 2000);
    fill(rig, 2000, -ENOSPC);

    assert_int_equal(
        list_remove_values(rig_key(rig, TAKEN), LIST_LEFT, UINT64_MAX, rig_job(rig, 0, 2000)),
        -ENOSPC);
    assert_int_equal(rig_length(rig, TAKEN), 2 * COUNT);
    for (size_t removed = 0; removed < COUNT; removed += 400) {
        assert_int_equal(
            list_remove_values(rig_key(rig, TAKEN), LIST_LEFT, 400, rig_job(rig, 0, 2000)), 400);
        rig_commit(rig);
    }
}

static void test_failed_commit_applies_nothing(void **state)
{
    struct rig *rig = *state;
    limit_file_size(16 * MIB);
    rig_start(rig, GIB);
    rig_push(rig, JOBS, 0, 100, 64);
    rig_commit(rig);

    rig_take(rig, JOBS, 0, 10, 64);
    rig_push(rig, TAKEN, 0, 1, 20 * MIB);
    assert_in_range(-keyspace_commit(rig->keyspace), EIO, ENOSPC);

    keyspace_begin(rig->keyspace);
    assert_int_equal(rig_length(rig, TAKEN), 0);
    rig_take(rig, JOBS, 0, 50, 64);
    rig_commit(rig);
    rig_start(rig, GIB);
    rig_take(rig, JOBS, 50, 100, 64);
}

static void test_lowered_limit_loses_nothing(void **state)
{
    struct rig *rig = *state;
    rig_start(rig, 8 * MIB);
    size_t count = fill(rig, 1000, -EDQUOT);
    rig_start(rig, MIB);
    assert_int_equal(store_space_check_add(rig_space(rig), 0), -EDQUOT);
    rig_take(rig, JOBS, 0, count, 1000);
    assert_in_range(fill(rig, 1000, -EDQUOT), 900, 1048);
}

#define LIMITED_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, lift_limits)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_full_store_refuses_only_pushes),
        STORE_TEST(test_lowered_limit_loses_nothing),
        LIMITED_TEST(test_full_disk_refuses_only_pushes),
        LIMITED_TEST(test_file_size_limit_acts_as_a_full_disk),
        LIMITED_TEST(test_headroom_outlasts_others_filling_the_disk),
        LIMITED_TEST(test_backup_restored_to_a_nearly_full_disk_can_be_worked_off),
        LIMITED_TEST(test_entries_of_a_crash_are_applied_on_a_full_disk),
        LIMITED_TEST(test_commit_that_the_redo_file_fails_succeeds_when_tried_again),
        LIMITED_TEST(test_full_disk_asks_for_a_commit_before_the_headroom_is_gone),
        LIMITED_TEST(test_removal_too_wide_for_a_full_disk_is_refused_whole),
        LIMITED_TEST(test_failed_commit_applies_nothing),
    };
    signal(SIGXFSZ, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
