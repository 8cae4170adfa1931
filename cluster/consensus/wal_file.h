/* The log's file on a real disk. */
#pragma once

#include "cluster/consensus/wal.h"

#define WAL_FILE "log.dat"

struct wal_file {
    int fd;
};

bool wal_file_exists(const char *directory);

/* Opens it, and makes it if need be. */
int wal_file_open(struct wal_file *file, const char *directory);
void wal_file_close(struct wal_file *file);

struct wal_disk wal_file_disk(struct wal_file *file);

/* It need not exist. */
int wal_file_remove(const char *directory);
