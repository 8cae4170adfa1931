/* A store in a scratch directory, and jobs whose bytes follow from their number. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "server/commands/dispatch.h"
#include "server/commands/table.h"
#include "server/script/interpreter.h"
#include "server/store/disk/redo.h"
#include "server/store/disk/store_space.h"
#include "server/store/keys/database.h"
#include "server/store/lists/list_search.h"
#include "tests/testing.h"

#define SLICE_WORK 2048
#define QUEUE(name) ((struct key_name){0, SLICE(name)})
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
    struct keyspace *keyspace;
    struct command_table commands;
    struct interpreter *interpreter;
    struct buffer job;
    struct buffer reply;
};

static inline int rig_setup(void **state)
{
    struct rig *rig = NEW(struct rig);
    *rig = (struct rig){.scratch = "/tmp/fanbus-store-XXXXXX"};
    command_table_init(&rig->commands);
    rig->interpreter = interpreter_new((struct script_limits){60 * SECOND_US, 32 * MIB, MIB}, NULL);
    *state = rig;
    return mkdtemp(rig->scratch) ? chdir(rig->scratch) : -1;
}

static inline void rig_close(struct rig *rig)
{
    keyspace_close(rig->keyspace);
    rig->keyspace = NULL;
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
    interpreter_free(rig->interpreter);
    command_table_fini(&rig->commands);
    buffer_fini(&rig->job);
    buffer_fini(&rig->reply);
    free(rig);
    return result;
}

/* Closes the store first if it is open. */
static inline void rig_open_with(struct rig *rig, struct records_options options)
{
    struct buffer error = {0};
    rig_close(rig);
    if (keyspace_open(&rig->keyspace, &options, &error) != 0)
        fail_msg("%.*s", (int)error.size, error.data);
}

static inline void rig_open(struct rig *rig, size_t max_size)
{
    rig_open_with(rig, (struct records_options){DIRECTORY, max_size, false});
}

/* Commits, and begins the next transaction. */
static inline void rig_commit(struct rig *rig)
{
    assert_int_equal(keyspace_commit(rig->keyspace), 0);
    keyspace_begin(rig->keyspace);
}

/* Opens the store and begins a transaction. */
static inline void rig_start(struct rig *rig, size_t max_size)
{
    rig_open(rig, max_size);
    keyspace_begin(rig->keyspace);
}

static inline struct store_space *rig_space(struct rig *rig)
{
    return records_space(rig->keyspace->records);
}

static inline struct key *rig_key(struct rig *rig, struct key_name name)
{
    keyspace_settle(rig->keyspace);
    return keyspace_find(rig->keyspace, name);
}

static inline uint64_t rig_length(struct rig *rig, struct key_name name)
{
    return rig_key(rig, name)->record.length;
}

/* These two return whether the list existed. */
static inline bool rig_pop(struct rig *rig, struct key_name name, enum list_end end,
                           struct slice *value)
{
    struct key *key = rig_key(rig, name);
    bool exists = key_exists(key);
    *value = exists ? list_pop_value(key, end) : SLICE("");
    return exists;
}

static inline bool rig_delete(struct rig *rig, struct key_name name)
{
    struct key *key = rig_key(rig, name);
    bool exists = key_exists(key);
    key_delete(key);
    return exists;
}

/* Runs a command's handler, and returns what it adds to `rig->reply`. */
static inline struct slice rig_call(struct rig *rig, unsigned database,
                                    const struct slice *arguments, size_t count)
{
    keyspace_settle(rig->keyspace);
    struct buffer messages = {0};
    struct store_call call = {.keyspace = rig->keyspace,
                              .messages = &messages,
                              .command = dispatch_find_for_store(&rig->commands, arguments, count),
                              .arguments = arguments,
                              .count = count,
                              .database = database,
                              .reply = {&rig->reply, RESP2},
                              .counts = &(struct job_counts){0},
                              .commands = &rig->commands,
                              .interpreter = rig->interpreter,
                              .request = &(struct wire_request){.globs = SLICE("")},
                              .room = &(struct reservation){0}};
    call_run(&call, call.command->run);
    buffer_fini(&messages);
    struct slice reply = buffer_slice(&rig->reply);
    slice_take(&reply, call.reply_start);
    rig->reply.size = call.reply_start;
    return reply;
}

#define RIG_CALL(rig, database, ...)                             \
    rig_call(rig, database, (const struct slice[]){__VA_ARGS__}, \
             sizeof((const struct slice[]){__VA_ARGS__}) / sizeof(struct slice))

/* Runs a command whose words are parted by spaces. */
PRINTF_LIKE(2) static inline struct slice rig_run(struct rig *rig, const char *format, ...)
{
    char line[256], *rest = line;
    struct slice words[16];
    size_t count = 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    while (rest && count < COUNT_OF(words))
        words[count++] = slice_of(strsep(&rest, " "));
    return rig_call(rig, 0, words, count);
}

static inline int64_t integer_of(struct slice reply)
{
    int64_t number = 0;
    assert_true(reply.size > 3 && reply.data[0] == ':');
    assert_int_equal(slice_to_integer((struct slice){reply.data + 1, reply.size - 3}, &number), 0);
    return number;
}

/* One slice in each commit, as the server does it. */
static inline void rig_collect_garbage(struct rig *rig)
{
    while (garbage_collect(rig->keyspace, SLICE_WORK))
        rig_commit(rig);
    rig_commit(rig);
}

/* Fails if there is any record but the label and the summary. */
static inline void rig_assert_empty(struct rig *rig)
{
    struct buffer after = {0};
    struct found_record found;
    for (encode_u8(&after, 0);
         records_seek(rig->keyspace->records, buffer_slice(&after), 0, SEEK_FORWARD, &found);
         encode_u8(&after, 0)) {
        if (!slice_equal(found.key, SLICE("fanbus")) && !slice_equal(found.key, SLICE("summary")))
            fail_msg("a record with the tag '%c' is left", found.key.data[0]);
        after.size = 0;
        buffer_append(&after, found.key);
    }
    buffer_fini(&after);
    assert_int_equal(keyspace_count(rig->keyspace), 0);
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
static inline void rig_push(struct rig *rig, struct key_name name, size_t first, size_t end,
                            size_t size)
{
    for (size_t number = first; number < end; number++)
        list_push(rig_key(rig, name), LIST_RIGHT, rig_job(rig, number, size));
}

/* Pops, and expects the jobs from `first` up to, and without, `end`. */
static inline void rig_take(struct rig *rig, struct key_name name, size_t first, size_t end,
                            size_t size)
{
    struct slice value;
    for (size_t number = first; number < end; number++) {
        assert_true(rig_pop(rig, name, LIST_LEFT, &value));
        assert_true(slice_equal(value, rig_job(rig, number, size)));
    }
}

static inline void limit_file_size(rlim_t size)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = MIN(size, limit.rlim_max);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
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
    struct keyspace *keyspace;
    struct records_options options = {directory, GIB, false};
    struct buffer error = {0};
    assert_int_equal(keyspace_open(&keyspace, &options, &error), code);
    if (!memmem(error.data, error.size, reason, strlen(reason)))
        fail_msg("%.*s", (int)error.size, error.data);
    buffer_fini(&error);
}
