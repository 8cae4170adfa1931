#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include "server/store/disk/store_format.h"
#include "tests/unit/store_testing.h"

/* Made from the samples below on a little-endian 64-bit machine. Never make it anew: every release
 * must open these very bytes. */
#define VERSION_1_FILE FANBUS_SOURCE_DIR "/tests/unit/store_version_1.mdb"

#define PAGE_SIZE (4 * KIB)

static const char long_name[KEY_MAX_NAME_SIZE];

static const struct sample {
    struct key_name name;
    size_t count;
    size_t job_size;
} samples[] = {
    {{0, {"jobs", 4}}, 150, 64},
    {{15, {"jobs", 4}}, 1, 9000},
    {{0, {"", 0}}, 3, 0},
    {{0, {TWIN, sizeof(TWIN) - 1}}, 1, 1900},
    {{0, {OTHER_TWIN, sizeof(OTHER_TWIN) - 1}}, 2, 900},
    {{1, {long_name, sizeof(long_name)}}, 1, 8},
};

static void install_version_1(void)
{
    install_file(VERSION_1_FILE, DATA_FILE);
}

static void take_samples(struct rig *rig)
{
    for (const struct sample *sample = samples; sample < samples + COUNT_OF(samples); sample++) {
        assert_int_equal(rig_length(rig, sample->name), sample->count);
        rig_take(rig, sample->name, 0, sample->count, sample->job_size);
    }
}

static void assert_refused_untouched(int code, const char *reason)
{
    struct buffer before = read_file(DATA_FILE);
    assert_refused(DIRECTORY, code, reason);
    assert_file_is(DATA_FILE, buffer_slice(&before));
    assert_int_equal(access(DIRECTORY "/" STORE_LOCK_FILE, F_OK), -1);
    buffer_fini(&before);
}

static void put_with_lmdb(struct slice key, struct slice value)
{
    MDB_env *environment;
    MDB_cursor *cursor;
    mkdir(DIRECTORY, S_IRWXU);
    assert_int_equal(mdb_env_create(&environment), 0);
    assert_int_equal(mdb_env_open(environment, DIRECTORY, MDB_NOLOCK, S_IRUSR | S_IWUSR), 0);
    assert_int_equal(store_format_begin(environment, 0, &cursor), 0);
    assert_int_equal(store_format_put(cursor, key, value), 0);
    assert_int_equal(mdb_txn_commit(mdb_cursor_txn(cursor)), 0);
    mdb_env_close(environment);
}

static void test_new_store_is_private_and_locked(void **state)
{
    assert_false(store_exists(DIRECTORY));
    mode_t mask = umask(0);
    rig_open(*state, GIB);
    umask(mask);
    assert_true(store_exists(DIRECTORY));
    assert_int_equal(status_of(DIRECTORY).st_mode & ALLPERMS, 0700);
    assert_int_equal(status_of(DATA_FILE).st_mode & ALLPERMS, 0600);
    assert_int_equal(status_of(DIRECTORY "/" STORE_LOCK_FILE).st_mode & ALLPERMS, 0600);
    assert_refused(DIRECTORY, -EBUSY, "in use by another process");
}

static void test_unusable_directory_is_explained(void **state UNUSED)
{
    assert_refused("no/parent", -ENOENT, "cannot create the directory: No such file");
    assert_refused(VERSION_1_FILE, -ENOTDIR, "cannot open the directory: Not a directory");
}

static void test_interrupted_creation_starts_again(void **state)
{
    write_file(DATA_FILE, SLICE("half a header"));
    assert_int_equal(rename(DATA_FILE, DATA_FILE ".new"), 0);
    assert_false(store_exists(DIRECTORY));
    rig_open(*state, GIB);
}

static void test_commit_without_change_writes_nothing(void **state)
{
    struct rig *rig = *state;
    struct slice value;
    install_version_1();
    rig_start(rig, GIB);
    struct buffer before = read_file(DATA_FILE);
    assert_false(rig_pop(rig, QUEUE("none"), LIST_LEFT, &value));
    assert_false(rig_delete(rig, QUEUE("none")));
    struct key *jobs = rig_key(rig, QUEUE("jobs"));
    assert_int_equal(list_remove_values(jobs, LIST_LEFT, UINT64_MAX, SLICE("none")), 0);
    list_trim(jobs, 0, jobs->record.length);
    rig_commit(rig);
    assert_file_is(DATA_FILE, buffer_slice(&before));
    assert_false(records_needs_checkpoint(rig->keyspace->records));
    buffer_fini(&before);
}

static void test_version_1_still_opens(void **state)
{
    struct rig *rig = *state;
    install_version_1();
    rig_start(rig, GIB);
    assert_int_equal(keyspace_count(rig->keyspace), COUNT_OF(samples));
    take_samples(rig);
    rig_commit(rig);
    rig_assert_empty(rig);
}

static void test_newer_store_is_refused(void **state UNUSED)
{
    install_version_1();
    put_with_lmdb(SLICE("fanbus"), SLICE("\3\0\0\0and more"));
    assert_refused_untouched(-EPROTO, "newer release");
}

static void test_other_files_are_refused(void **state UNUSED)
{
    put_with_lmdb(SLICE("colour"), SLICE("blue"));
    assert_refused_untouched(-EBADMSG, "another program's");
    write_file(DATA_FILE, SLICE("some text"));
    assert_refused_untouched(-EBADMSG, "not a store");
}

static void test_truncated_store_is_refused(void **state UNUSED)
{
    for (off_t size = 0; size < status_of(VERSION_1_FILE).st_size; size += (off_t)PAGE_SIZE / 2) {
        install_version_1();
        assert_int_equal(truncate(DATA_FILE, size), 0);
        assert_refused_untouched(-EBADMSG, "damaged");
    }
}

/* Returns whether it was refused. Damage to bytes that are not in use does no harm. */
static bool refuses_or_reads_rightly(struct rig *rig, struct slice file)
{
    struct buffer error = {0};
    write_file(DATA_FILE, file);
    int result =
        keyspace_open(&rig->keyspace, &(struct records_options){DIRECTORY, GIB, false}, &error);
    buffer_fini(&error);
    if (result < 0) {
        assert_int_equal(result, -EBADMSG);
        assert_file_is(DATA_FILE, file);
        return true;
    }
    keyspace_begin(rig->keyspace);
    take_samples(rig);
    rig_commit(rig);
    rig_start(rig, GIB);
    rig_close(rig);
    return false;
}

static void test_damaged_page_is_refused_unless_it_is_free(void **state)
{
    unsigned seed = test_seed();
    size_t page_count = (size_t)status_of(VERSION_1_FILE).st_size / PAGE_SIZE;
    size_t refusals = 0;
    for (size_t round = 0; round < 4 * page_count; round++) {
        struct buffer file = read_file(VERSION_1_FILE);
        char *page = file.data + round % page_count * PAGE_SIZE;
        for (size_t i = 0; i < PAGE_SIZE; i++)
            page[i] = (char)(round < page_count ? 0 : test_random(&seed, 256));
        refusals += refuses_or_reads_rightly(*state, buffer_slice(&file));
        buffer_fini(&file);
    }
    assert_in_range(refusals, 2 * page_count, 4 * page_count - 1);
}

static void test_wrong_number_in_a_page_of_records_is_refused(void **state)
{
    /* A page of a large value, and a leaf page. */
    const struct slice contents[] = {rig_job(*state, 0, 4000), SLICE("fanbus")};
    for (size_t i = 0; i < COUNT_OF(contents); i++) {
        struct buffer file = read_file(VERSION_1_FILE);
        for (char *page = file.data; page < file.data + file.size; page += PAGE_SIZE)
            if (memmem(page, PAGE_SIZE, contents[i].data, contents[i].size))
                page[0] ^= 1;
        write_file(DATA_FILE, buffer_slice(&file));
        buffer_fini(&file);
        assert_refused_untouched(-EBADMSG, "damaged");
    }
}

static void test_damage_to_an_open_store_fails_the_transaction(void **state)
{
    struct rig *rig = *state;
    struct slice value;
    install_version_1();
    rig_start(rig, GIB);
    struct buffer file = read_file(DATA_FILE);
    struct slice job = rig_job(rig, 0, 1900);
    int fd = open(DATA_FILE, O_WRONLY);
    size_t size = rig_space(rig)->reached_size;
    for (size_t offset = 0; offset + job.size <= size; offset++)
        if (memcmp(file.data + offset, job.data, job.size) == 0)
            assert_int_equal(pwrite(fd, "x", 1, (off_t)offset), 1);
    close(fd);
    buffer_fini(&file);

    rig_take(rig, QUEUE("jobs"), 0, 1, 64);
    rig_pop(rig, QUEUE(TWIN), LIST_LEFT, &value);
    assert_int_equal(value.size, 0);
    assert_int_equal(keyspace_commit(rig->keyspace), -EBADMSG);
    keyspace_begin(rig->keyspace);
    rig_take(rig, QUEUE("jobs"), 0, 150, 64);
    rig_commit(rig);
}

static void test_backup_of_a_busy_store_is_one_commit(void **state)
{
    enum {
        BACKLOG = 5000,
        JOB_SIZE = 1000
    };
    struct rig *rig = *state;
    const char *command[] = {"mdb_copy", "-c", DIRECTORY, "backup", NULL};
    rig_start(rig, GIB);
    rig_push(rig, QUEUE("jobs"), 0, BACKLOG, JOB_SIZE);
    rig_commit(rig);

    pid_t copier;
    int status;
    assert_int_equal(mkdir("backup", S_IRWXU), 0);
    assert_int_equal(posix_spawnp(&copier, command[0], NULL, NULL, (char **)command, environ), 0);
    for (size_t taken = 0; waitpid(copier, &status, WNOHANG) == 0; taken += 10) {
        rig_take(rig, QUEUE("jobs"), taken, taken + 10, JOB_SIZE);
        rig_push(rig, QUEUE("jobs"), BACKLOG + taken, BACKLOG + taken + 10, JOB_SIZE);
        rig_commit(rig);
    }
    assert_int_equal(status, 0);

    rig_close(rig);
    assert_int_equal(rename("backup/" STORE_DATA_FILE, DATA_FILE), 0);
    rig_start(rig, GIB);
    struct slice oldest;
    uint64_t first;
    assert_int_equal(rig_length(rig, QUEUE("jobs")), BACKLOG);
    assert_true(rig_pop(rig, QUEUE("jobs"), LIST_LEFT, &oldest));
    memcpy(&first, oldest.data, sizeof(first));
    rig_take(rig, QUEUE("jobs"), first + 1, first + BACKLOG, JOB_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(test_new_store_is_private_and_locked),
        STORE_TEST(test_unusable_directory_is_explained),
        STORE_TEST(test_interrupted_creation_starts_again),
        STORE_TEST(test_commit_without_change_writes_nothing),
        STORE_TEST(test_version_1_still_opens),
        STORE_TEST(test_newer_store_is_refused),
        STORE_TEST(test_other_files_are_refused),
        STORE_TEST(test_truncated_store_is_refused),
        STORE_TEST(test_damaged_page_is_refused_unless_it_is_free),
        STORE_TEST(test_wrong_number_in_a_page_of_records_is_refused),
        STORE_TEST(test_damage_to_an_open_store_fails_the_transaction),
        STORE_TEST(test_backup_of_a_busy_store_is_one_commit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
