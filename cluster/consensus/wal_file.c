#include "cluster/consensus/wal_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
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

int wal_file_open(struct wal_file *file, const char *directory)
{
    int fd = open_directory(directory);
    file->fd = fd < 0 ? -1 : openat(fd, WAL_FILE, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return close_directory(fd, file->fd >= 0 && fsync(fd) == 0);
}

void wal_file_close(struct wal_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

int wal_file_remove(const char *directory)
{
    int fd = open_directory(directory);
    return close_directory(fd, fd >= 0 && (unlinkat(fd, WAL_FILE, 0) == 0 || errno == ENOENT) &&
                                   fsync(fd) == 0);
}

static int fd_of(const void *file)
{
    return ((const struct wal_file *)file)->fd;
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

static int check_transfer(ssize_t done, size_t size, int if_short)
{
    return done < 0 ? -errno : (size_t)done < size ? if_short : 0;
}

static int read_file(void *file, uint64_t offset, char *to, size_t size)
{
    return check_transfer(pread(fd_of(file), to, size, (off_t)offset), size, -EBADMSG);
}

static int write_file(void *file, uint64_t offset, struct slice bytes)
{
    return check_transfer(pwrite(fd_of(file), bytes.data, bytes.size, (off_t)offset), bytes.size,
                          -ENOSPC);
}

static int sync_file(void *file)
{
    if (fdatasync(fd_of(file)) != 0) {
        int error = errno;
        /* The kernel now takes those pages for written, and would go on showing them. */
        posix_fadvise(fd_of(file), 0, 0, POSIX_FADV_DONTNEED);
        return -error;
    }
    /* Not fstat(): once a file's times have been read, its next write must update them on disk. */
    struct statx status;
    bool is_removed =
        statx(fd_of(file), "", AT_EMPTY_PATH, STATX_NLINK, &status) == 0 && status.stx_nlink == 0;
    return is_removed ? -ENOENT : 0;
}

struct wal_disk wal_file_disk(struct wal_file *file)
{
    return (struct wal_disk){file,        4 * KIB,   4 * MIB,    size_of_file,
                             resize_file, read_file, write_file, sync_file};
}
