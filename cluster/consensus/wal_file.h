/* The log's file on a real disk. */
#pragma once

#include "cluster/consensus/wal.h"
#include "common/synced_file.h"

#define WAL_FILE "log.dat"

bool wal_file_exists(const char *directory);

/* As synced_file_open(). */
int wal_file_open(struct synced_file *file, const char *directory);

struct wal_disk wal_file_disk(struct synced_file *file);

/* It need not exist. */
int wal_file_remove(const char *directory);
