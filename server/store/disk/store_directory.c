#include "server/store/disk/store_directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/store/disk/redo.h"
#include "server/store/disk/store_check.h"
#include "server/store/disk/store_format.h"

#define DRAFT_FILE STORE_DATA_FILE ".new"
#define LOCK_FILE_SIZE (8 * KIB)

/* Valid until buffer_fini(path). */
static const char *join(struct buffer *path, const char *directory, const char *file)
{
    buffer_printf(path, "%s/%s%c", directory, file, '\0');
    return path->data;
}

bool store_exists(const char *directory)
{
    struct buffer path = {0};
    struct stat status;
    /* A store that cannot be looked at must not be taken for an empty one. */
    bool exists = lstat(join(&path, directory, STORE_DATA_FILE), &status) == 0 ||
                  (errno != ENOENT && errno != ENOTDIR);
    buffer_fini(&path);
    return exists;
}

static int sync_directory(int directory_fd, const char *name)
{
    int fd = openat(directory_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A parent that we may not read is not one in which we made anything. */
    if (fd < 0)
        return errno == EACCES ? 0 : -errno;
    int result = fsync(fd) == 0 ? 0 : -errno;
    close(fd);
    return result;
}

static int write_empty_store(const char *path)
{
    MDB_env *environment;
    MDB_cursor *cursor;
    CHECK(mdb_env_create(&environment) == 0);
    int result = mdb_env_open(environment, path, MDB_NOSUBDIR | MDB_NOLOCK, S_IRUSR | S_IWUSR);
    if (result == 0)
        result = store_format_begin(environment, 0, &cursor);
    if (result == 0) {
        CHECK(store_format_put_label(cursor, 0, SLICE("")) == 0);
        result = mdb_txn_commit(mdb_cursor_txn(cursor));
    }
    mdb_env_close(environment);
    return store_format_errno(result);
}

static int create_store(const char *directory, int fd)
{
    struct buffer path = {0};
    unlinkat(fd, DRAFT_FILE, 0);
    int result = write_empty_store(join(&path, directory, DRAFT_FILE));
    buffer_fini(&path);
    if (result == 0 && renameat(fd, DRAFT_FILE, fd, STORE_DATA_FILE) != 0)
        result = -errno;
    if (result == 0)
        result = sync_directory(fd, ".");
    return result == 0 ? sync_directory(fd, "..") : result;
}

/* LMDB would map this file with no blocks behind it, and fault if the disk is full. */
static int allocate_lock_file(int directory_fd)
{
    int fd = openat(directory_fd, STORE_LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    int result = -posix_fallocate(fd, 0, LOCK_FILE_SIZE);
    close(fd);
    return result;
}

int store_explain(struct buffer *error, int result, const char *action)
{
    if (result < 0)
        buffer_printf(error, "cannot %s: %s", action, strerror(-result));
    return result;
}

static int lock(int fd, struct buffer *error)
{
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return 0;
    if (errno != EWOULDBLOCK)
        return store_explain(error, -errno, "lock the directory");
    buffer_printf(error, "the store is in use by another process");
    return -EBUSY;
}

int store_directory_claim(const char *directory, struct buffer *error)
{
    if (mkdir(directory, S_IRWXU) != 0 && errno != EEXIST)
        return store_explain(error, -errno, "create the directory");
    int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return store_explain(error, -errno, "open the directory");

    int result = lock(fd, error);
    if (result == 0)
        result = store_exists(directory)
                     ? store_check(directory, error)
                     : store_explain(error, create_store(directory, fd), "create " STORE_DATA_FILE);
    if (result == 0)
        result = store_explain(error, allocate_lock_file(fd), "create " STORE_LOCK_FILE);
    if (result == 0)
        return fd;
    close(fd);
    return result;
}

static void remove_file(const char *directory, const char *file)
{
    struct buffer path = {0};
    unlink(join(&path, directory, file));
    buffer_fini(&path);
}

int store_directory_move(const char *from, const char *to)
{
    struct buffer old_path = {0}, new_path = {0};
    /* A backup that still reads the old store would keep its transactions' numbers in there. */
    remove_file(to, STORE_LOCK_FILE);
    int result =
        rename(join(&old_path, from, STORE_DATA_FILE), join(&new_path, to, STORE_DATA_FILE)) == 0
            ? sync_directory(AT_FDCWD, to)
            : -errno;
    buffer_fini(&old_path);
    buffer_fini(&new_path);
    return result;
}

void store_directory_remove(const char *directory)
{
    static const char *const files[] = {STORE_DATA_FILE, DRAFT_FILE, STORE_LOCK_FILE, REDO_FILE};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        remove_file(directory, files[i]);
    rmdir(directory);
}
