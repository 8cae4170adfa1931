/* The redo file: small commits on their way into LMDB. One costs a single sync here, where LMDB
 * needs two and rewrites a page for each level of its tree.
 *
 *     entry   u64 checksum, u64 generation, u32 size of the changes, the changes
 *
 * Entries follow each other from the start of the file, each at a multiple of 4 KiB, so that a torn
 * write spoils no earlier one. The checksum is XXH3-64 of the rest of the entry, seeded with its
 * offset. The generation is that of the LMDB commit that it builds on. So the next one voids
 * them all, and the file is overwritten. */
#pragma once

#include "common/synced_file.h"
#include "server/store/disk/change.h"

#define REDO_FILE "redo.dat"

struct redo {
    struct synced_file file;
    size_t capacity;
    bool has_failed; /* to take an entry, so it must not grow past that place */
    uint64_t generation;
    size_t size;         /* of that generation's entries */
    struct buffer entry; /* the changes noted so far; left unfinished once it is too large */
};

/* Finds the entries of `generation`, or makes an empty file. Returns -EBADMSG, with nothing
 * written, if one but the last is damaged. Call redo_close() either way. Before the first append,
 * call redo_sync() and redo_restart(). */
int redo_open(struct redo *redo, int directory_fd, uint64_t generation);
void redo_close(struct redo *redo);

/* Gives the file the size that suits so large a store, or what the disk has left. A short one takes
 * fewer entries. */
void redo_grow(struct redo *redo, size_t contents_size);
int redo_sync(const struct redo *redo, int directory_fd);

/* Starts the next entry afresh. */
void redo_begin(struct redo *redo);
void redo_note(struct redo *redo, struct change change);

/* Whether the entry is small enough, and the file has room for it. `added_size` is how much it adds
 * to the store, beside what it rewrites. */
bool redo_can_append(const struct redo *redo, size_t added_size);

/* Writes the entry and syncs it. After a failure it may be on disk all the same, and the file is
 * not used from that place on, since a bad block or a hole would fail every retry too. */
int redo_append(struct redo *redo);

/* Visits the changes of all entries, oldest first. */
int redo_replay(const struct redo *redo, void (*apply)(void *context, struct change change),
                void *context);

/* LMDB has committed all entries, under a new generation. */
void redo_restart(struct redo *redo, uint64_t generation);
