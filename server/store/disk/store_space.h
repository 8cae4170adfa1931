/* Keeps the store within its size, and keeps commits from running out of disk.
 *
 * LMDB never overwrites a page in use, so even taking a job out needs free pages. The file is
 * therefore allocated ahead of its contents by a headroom of 8 MiB and 1/32 of their size. Adding
 * must leave all of it, rearranging half of it, and taking away may use it up. */
#pragma once

#include "common/base.h"

struct MDB_env;

/* Sizes are in bytes. */
struct store_space {
    struct MDB_env *environment;
    int fd;
    size_t page_size;
    size_t max_size; /* may be changed; the map follows at the next store_space_update() */
    size_t max_file_size;
    size_t file_size;      /* backed by disk */
    size_t least_capacity; /* among the copies of a replicated store; see store_space_capacity() */
    size_t log_margin;     /* that such a store leaves on the disk, for its log to grow */

    /* As of LMDB's last commit: */
    size_t contents_size; /* the pages that hold records */
    size_t reached_size;  /* the part of the file that LMDB has ever used */

    /* Its open transaction. Whoever changes records adds a generous estimate to the first two. */
    size_t added_size;
    size_t rewritten_size;
    bool disk_is_full;
    size_t reusable_size; /* known only if disk_is_full */

    /* What of `added_size` goes again soon. Then the same for the commits before, which may still
     * be among the contents. */
    size_t borrowed_sizes[3];
};

/* Sizes the map of `environment`, which is open. Returns a negative errno on failure. */
int store_space_init(struct store_space *space, struct MDB_env *environment, size_t max_size);

/* Starts afresh when LMDB's transaction has ended, and restores the headroom if the disk allows. */
void store_space_update(struct store_space *space);

/* The most that the store could hold. */
size_t store_space_capacity(const struct store_space *space);

/* Returns -EDQUOT if adding `size` would pass the store's size, -ENOSPC if the disk lacks room. */
int store_space_check_add(struct store_space *space, size_t size);

/* Likewise, for what is added in order to finish work. That may pass the size by half, up to 16
 * MiB, beside what is borrowed, and use some of the headroom. */
int store_space_check_exceed(struct store_space *space, size_t size);

/* Returns -ENOSPC if the disk lacks room to write `size` bytes of the contents anew, and -E2BIG if
 * that is too much to replicate at once. */
int store_space_check_rewrite(struct store_space *space, size_t size);

/* Likewise for `size` bytes that go again soon, and may take most of the headroom meanwhile. */
int store_space_check_borrow(struct store_space *space, size_t size);

/* Whether the open transaction has used as much of the headroom as one transaction should. */
bool store_space_is_tight(struct store_space *space);

/* Whether LMDB's commit can be put off: it has its room on disk, and no push is near being refused
 * for lack of the room that it would free. */
bool store_space_is_ample(struct store_space *space);
