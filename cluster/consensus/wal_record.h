/* How the log lies on disk. Private to the log.
 *
 * The first block names the owner. Slots of one segment each follow, and are used again in any
 * order. A segment has a sequence number, counted from 1, and holds records. Its first block has
 * only a state. After each sync the next record starts a new block.
 *
 *     record  u64 checksum, u64 sequence, u32 synced end, u32 size, u8 type, then by type:
 *     owner   u32 version, u64 id, u32 size, the node's name
 *     state   u64 group, u64 term, u64 vote, u64 the last index; a reset also drops all entries
 *     entry   u64 index, u64 term, u8 kind, u32 size, the data; it drops those from its index on
 *
 * The checksum is XXH3-64 of the rest, seeded with the id plus the offset in the segment, or with
 * zero for the owner. The synced end is where the last durable record ended, in the segment before
 * for a segment's first. It tells a write that a crash tore from damage to an earlier one. */
#pragma once

#include "cluster/consensus/wal.h"

#define WAL_VERSION 1
/* The most that a record takes beside an entry's data. */
#define WAL_RECORD_OVERHEAD 64

enum wal_record_type {
    WAL_OWNER = 1,
    WAL_STATE = 2,
    WAL_RESET = 3,
    WAL_ENTRY = 4,
};

struct wal_record {
    uint64_t sequence;
    size_t synced_end;
    uint8_t type;
    struct decoder body;
    size_t size; /* of the whole; zero if there is no sound record */
};

/* The body is encoded between these two. The first returns the record's offset. */
size_t wal_record_begin(const struct wal *wal, enum wal_record_type type, struct buffer *out);
void wal_record_end(uint64_t seed, size_t offset, struct buffer *out);

/* The one at the start of `bytes`. */
struct wal_record wal_record_parse(uint64_t seed, struct slice bytes);

static inline uint64_t wal_slot_offset(const struct wal *wal, size_t slot)
{
    return wal->disk.block_size + (uint64_t)slot * wal->disk.segment_size;
}

/* Notes where an entry of the newest segment lies. */
void wal_note_entry(struct wal *wal, uint64_t index, struct entry entry, size_t offset,
                    size_t size);
