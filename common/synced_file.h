/* A file to which whole blocks are written and then synced, as to a log. Writes go past the page
 * cache where the filesystem allows, which saves a third of what a small commit costs the CPU.
 *
 * The functions return a negative errno on failure. */
#pragma once

#include "common/base.h"
#include "common/slice.h"

#define SYNCED_FILE_BLOCK_SIZE (4 * KIB)

struct synced_file {
    int fd; /* for all but those writes; negative while it is closed */
    int write_fd;
    char *blocks;
    size_t capacity;
};

/* Makes it if need be. Call synced_file_close() either way. */
int synced_file_open(struct synced_file *file, int directory_fd, const char *name);
void synced_file_close(struct synced_file *file);

/* At the start of a block. The rest of the last becomes zeros. */
int synced_file_write(struct synced_file *file, uint64_t offset, struct slice bytes);
int synced_file_sync(const struct synced_file *file);

/* For any open file. */
bool file_is_removed(int fd);
