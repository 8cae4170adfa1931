/* Raft's log, term and vote, in one file that is written ahead of the state machine. A commit costs
 * one sync, which changes no metadata once the file has been written through.
 *
 * Changes count at once, and are durable after wal_sync(). The first failure stays in `error`, and
 * nothing is written from then on. wal_record.h has the format. */
#pragma once

#include "cluster/consensus/entry.h"
#include "common/names.h"
#include "common/ring.h"

/* The file. The functions return a negative errno on failure. */
struct wal_disk {
    void *context;
    size_t block_size; /* a crash may tear the blocks that are being written, and no others */
    size_t segment_size;
    int64_t (*size)(void *context);
    /* What it adds is zeros, with their room on disk. */
    int (*resize)(void *context, uint64_t size);
    int (*read)(void *context, uint64_t offset, char *to, size_t size);
    int (*write)(void *context, uint64_t offset, struct slice bytes);
    int (*sync)(void *context);
};

struct wal_place {
    uint64_t term;
    uint64_t offset; /* in all segments that there have ever been, end to end */
    uint32_t size;
    enum entry_kind kind;
};

struct wal {
    struct wal_disk disk;
    int error;

    uint64_t id; /* zero if the file is new */
    char name[NAMES_MAX_NAME_SIZE + 1];
    uint64_t group;
    uint64_t term;
    uint64_t vote;
    uint64_t first;     /* the index of the first entry, or of the next if there is none */
    struct ring places; /* of the entries */

    size_t slot_count;
    struct ring slots;     /* of the segments in use, oldest first */
    uint64_t sequence;     /* of the newest */
    struct buffer segment; /* its contents; empty if it takes no more */
    size_t synced_end;     /* of its last record that is durable */
    size_t written_size;
    struct buffer scratch;
};

/* Reads the file. Returns -EBADMSG if it is damaged, and -EPROTO if it is of a later format. Call
 * wal_close() either way. */
int wal_open(struct wal *wal, const struct wal_disk *disk);
void wal_close(struct wal *wal);

/* Starts afresh under a new id, with no term, vote or entry. */
void wal_renew(struct wal *wal, uint64_t id, const char *name);

void wal_fail(struct wal *wal, int error);

void wal_set_term(struct wal *wal, uint64_t term, uint64_t vote);

/* Drops all entries. The next follows `last`. */
void wal_reset(struct wal *wal, uint64_t group, uint64_t last);

/* Whether the disk has room for `count` entries that have `size` bytes of data in all. */
bool wal_reserve(struct wal *wal, size_t count, size_t size);

/* Drops the entries from `index` on, which must leave no gap, and adds one. */
void wal_append(struct wal *wal, uint64_t index, struct entry entry);

int wal_sync(struct wal *wal);

/* Drops the entries before `first`. They may be back after the next wal_open(). */
void wal_compact(struct wal *wal, uint64_t first);

/* It must be there. Its data is valid until the next call, and is empty after a failure. */
struct entry wal_read(struct wal *wal, uint64_t index);

/* The bytes that the entries from `index` on take on disk. */
uint64_t wal_size_from(const struct wal *wal, uint64_t index);

static inline uint64_t wal_last(const struct wal *wal)
{
    return wal->first + wal->places.count - 1;
}

/* NULL if there is no such entry. */
static inline const struct wal_place *wal_find(const struct wal *wal, uint64_t index)
{
    return index >= wal->first ? ring_at(&wal->places, index - wal->first) : NULL;
}

/* Zero if there is no such entry. */
static inline uint64_t wal_term_at(const struct wal *wal, uint64_t index)
{
    const struct wal_place *place = wal_find(wal, index);
    return place ? place->term : 0;
}

/* The most data that an entry of changes may have. */
static inline size_t wal_max_entry_size(const struct wal *wal)
{
    return wal->disk.segment_size / 64;
}
