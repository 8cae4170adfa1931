#include "common/synced_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int synced_file_open(struct synced_file *file, int directory_fd, const char *name)
{
    *file = (struct synced_file){
        .fd = openat(directory_fd, name, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)};
    file->write_fd = file->fd < 0 ? -1 : openat(directory_fd, name, O_WRONLY | O_CLOEXEC);
    if (file->write_fd < 0)
        return -errno;
    /* Where this is refused, the writes are merely slower. */
    fcntl(file->write_fd, F_SETFL, O_DIRECT);
    return 0;
}

void synced_file_close(struct synced_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (file->fd >= 0 && file->write_fd >= 0)
        close(file->write_fd);
    free(file->blocks);
    *file = (struct synced_file){.fd = -1};
}

int synced_file_write(struct synced_file *file, uint64_t offset, struct slice bytes)
{
    size_t size = roundup(bytes.size, SYNCED_FILE_BLOCK_SIZE);
    if (size > file->capacity) {
        free(file->blocks);
        file->capacity = size;
        file->blocks = aligned_alloc(SYNCED_FILE_BLOCK_SIZE, size);
    }
    CHECK(file->blocks);
    memset(slice_copy(file->blocks, bytes), 0, size - bytes.size);
    ssize_t written = pwrite(file->write_fd, file->blocks, size, (off_t)offset);
    return written < 0 ? -errno : (size_t)written < size ? -ENOSPC : 0;
}

int synced_file_sync(const struct synced_file *file)
{
    if (fdatasync(file->write_fd) == 0)
        return 0;
    int error = errno;
    /* The kernel now takes any cached pages for written, and would go on showing them. */
    posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);
    return -error;
}

/* Not fstat(): once a file's times have been read, its next write must update them on disk. */
bool file_is_removed(int fd)
{
    struct statx status;
    return statx(fd, "", AT_EMPTY_PATH, STATX_NLINK, &status) == 0 && status.stx_nlink == 0;
}
