#include "cluster/consensus/wal_file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

static int open_directory(const char *directory)
{
    return open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int close_directory(int fd, bool has_succeeded)
{
    int result = has_succeeded ? 0 : -errno;
    if (fd >= 0)
        close(fd);
    return result;
}

bool wal_file_exists(const char *directory)
{
    int fd = open_directory(directory);
    return close_directory(fd, fd >= 0 && faccessat(fd, WAL_FILE, F_OK, 0) == 0) == 0;
}

int wal_file_open(struct synced_file *file, const char *directory)
{
    int fd = open_directory(directory);
    int result = fd < 0 ? -errno : synced_file_open(file, fd, WAL_FILE);
    int synced = close_directory(fd, result == 0 && fsync(fd) == 0);
    return result < 0 ? result : synced;
}

int wal_file_remove(const char *directory)
{
    int fd = open_directory(directory);
    return close_directory(fd, fd >= 0 && (unlinkat(fd, WAL_FILE, 0) == 0 || errno == ENOENT) &&
                                   fsync(fd) == 0);
}

static int fd_of(const void *file)
{
    return ((const struct synced_file *)file)->fd;
}

static int64_t size_of_file(void *file)
{
    off_t size = lseek(fd_of(file), 0, SEEK_END);
    return size < 0 ? -errno : size;
}

static int resize_file(void *file, uint64_t size)
{
    int64_t before = size_of_file(file);
    if (before < 0)
        return (int)before;
    int result =
        (int64_t)size > before ? -posix_fallocate(fd_of(file), before, (off_t)size - before) : 0;
    /* A failed attempt may have taken all that the disk had left. */
    if (ftruncate(fd_of(file), result == 0 ? (off_t)size : before) != 0 && result == 0)
        result = -errno;
    return result;
}

static int read_file(void *file, uint64_t offset, char *to, size_t size)
{
    ssize_t done = pread(fd_of(file), to, size, (off_t)offset);
    return done < 0 ? -errno : (size_t)done < size ? -EBADMSG : 0;
}

static int write_file(void *file, uint64_t offset, struct slice bytes)
{
    return synced_file_write(file, offset, bytes);
}

static int sync_file(void *file)
{
    int result = synced_file_sync(file);
    return result == 0 && file_is_removed(fd_of(file)) ? -ENOENT : result;
}

struct wal_disk wal_file_disk(struct synced_file *file)
{
    return (struct wal_disk){
        file,     SYNCED_FILE_BLOCK_SIZE, 4 * MIB, size_of_file, resize_file, read_file, write_file,
        sync_file};
}
