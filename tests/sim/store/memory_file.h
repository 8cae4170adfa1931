/* The log's file, in memory, with the page cache between it and the disk. */
#pragma once

#include "cluster/consensus/wal.h"
#include "tests/sim/store/dice.h"
#include "tests/sim/store/hazard.h"

#define MEMORY_FILE_BLOCK_SIZE ((size_t)512)

/* Zeroed, it is empty and sound. */
struct memory_file {
    struct buffer cached;
    struct buffer durable;
    struct buffer dirty; /* the ranges in which those may differ */
    bool is_full;        /* it cannot grow */
    struct hazard hazard;
    struct dice dice;
};

struct wal_disk memory_file_disk(struct memory_file *file, size_t segment_size);

/* Each block that was not synced is kept, dropped or torn, and a new size is kept or dropped. */
void memory_file_lose_power(struct memory_file *file);

/* Frees the contents, and leaves it empty and usable. */
void memory_file_erase(struct memory_file *file);
