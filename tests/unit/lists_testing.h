/* A store in a scratch directory, and jobs whose bytes follow from their number. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "server/queue/store/lists.h"
#include "server/queue/store/redo.h"
#include "tests/testing.h"

#define QUEUE(name) ((struct list_name){0, SLICE(name)})
#define STORE_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

/* Each test runs inside its own scratch directory. */
#define DIRECTORY "store"
#define DATA_FILE DIRECTORY "/data.mdb"
#define REDO_PATH DIRECTORY "/" REDO_FILE

/* Two names whose SHA-256 digests begin with the same six bytes. */
#define TWIN "d4746d089208"
#define OTHER_TWIN "b810222c3c1d"

struct rig {
    char scratch[sizeof("/tmp/fanbus-store-XXXXXX")];
    struct lists *lists;
    struct buffer job;
};

static inline int rig_setup(void **state)
{
    struct rig *rig = NEW(struct rig);
    *rig = (struct rig){.scratch = "/tmp/fanbus-store-XXXXXX"};
    *state = rig;
    return mkdtemp(rig->scratch) ? chdir(rig->scratch) : -1;
}

static inline void rig_close(struct rig *rig)
{
    lists_close(rig->lists);
    rig->lists = NULL;
}

static inline int on_scratch_file(const char *path, const struct stat *status UNUSED,
                                  int type UNUSED, struct FTW *walk UNUSED)
{
    return remove(path);
}

static inline int rig_teardown(void **state)
{
    struct rig *rig = *state;
    rig_close(rig);
    int result = nftw(rig->scratch, on_scratch_file, 4, FTW_DEPTH | FTW_PHYS);
    buffer_fini(&rig->job);
    free(rig);
    return result;
}

/* Closes the store first if it is open. */
static inline void rig_open(struct rig *rig, size_t max_size)
{
    struct buffer error = {0};
    rig_close(rig);
    if (lists_open(&rig->lists, DIRECTORY, max_size, &error) != 0)
        fail_msg("%.*s", (int)error.size, error.data);
}

/* Commits, and begins the next transaction. */
static inline void rig_commit(struct rig *rig)
{
    assert_int_equal(lists_commit(rig->lists), 0);
    lists_begin(rig->lists);
}

/* Opens the store and begins a transaction. */
static inline void rig_start(struct rig *rig, size_t max_size)
{
    rig_open(rig, max_size);
    lists_begin(rig->lists);
}

/* Valid until the next job is made. */
static inline struct slice rig_job(struct rig *rig, uint64_t number, size_t size)
{
    rig->job.size = 0;
    char *bytes = buffer_reserve(&rig->job, size + sizeof(uint64_t));
    for (size_t offset = 0; offset < size; offset += sizeof(uint64_t)) {
        uint64_t word = number + ((uint64_t)offset << 32);
        memcpy(bytes + offset, &word, sizeof(word));
    }
    return (struct slice){bytes, size};
}

/* Pushes the jobs from `first` up to, and without, `end`. */
static inline void rig_push(struct rig *rig, struct list_name name, size_t first, size_t end,
                            size_t size)
{
    for (size_t number = first; number < end; number++)
        lists_push(rig->lists, name, LIST_RIGHT, rig_job(rig, number, size));
}

/* Pops, and expects the jobs from `first` up to, and without, `end`. */
static inline void rig_take(struct rig *rig, struct list_name name, size_t first, size_t end,
                            size_t size)
{
    struct slice value;
    for (size_t number = first; number < end; number++) {
        assert_true(lists_pop(rig->lists, name, LIST_LEFT, &value));
        assert_true(slice_equal(value, rig_job(rig, number, size)));
    }
}

static inline struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    return status;
}

static inline struct buffer read_file(const char *path)
{
    struct buffer bytes = {0};
    size_t size = (size_t)status_of(path).st_size;
    int fd = open(path, O_RDONLY);
    assert_int_equal(read(fd, buffer_extend(&bytes, size), size), size);
    close(fd);
    return bytes;
}

static inline void write_file(const char *path, struct slice bytes)
{
    mkdir(DIRECTORY, S_IRWXU);
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT, S_IRUSR | S_IWUSR);
    assert_int_equal(write(fd, bytes.data, bytes.size), bytes.size);
    close(fd);
}

static inline void install_file(const char *source, const char *path)
{
    struct buffer bytes = read_file(source);
    write_file(path, buffer_slice(&bytes));
    buffer_fini(&bytes);
}

static inline void assert_file_is(const char *path, struct slice expected)
{
    struct buffer bytes = read_file(path);
    assert_true(slice_equal(buffer_slice(&bytes), expected));
    buffer_fini(&bytes);
}

static inline void assert_refused(const char *directory, int code, const char *reason)
{
    struct lists *lists;
    struct buffer error = {0};
    assert_int_equal(lists_open(&lists, directory, GIB, &error), code);
    if (!memmem(error.data, error.size, reason, strlen(reason)))
        fail_msg("%.*s", (int)error.size, error.data);
    buffer_fini(&error);
}
