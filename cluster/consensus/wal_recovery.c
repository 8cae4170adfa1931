/* wal_open(): finds what a file holds, and tells the end that a crash tore from damage. */
#include <errno.h>

#include "cluster/consensus/wal_record.h"
#include "common/memory.h"

static struct slice read_part(struct wal *wal, uint64_t offset, size_t size)
{
    wal->scratch.size = 0;
    char *to = buffer_reserve(&wal->scratch, size);
    wal_fail(wal, wal->disk.read(wal->disk.context, offset, to, size));
    return (struct slice){to, wal->error ? 0 : size};
}

static struct wal_record record_at(const struct wal *wal, struct slice segment, size_t offset)
{
    slice_take(&segment, MIN(offset, segment.size));
    return wal_record_parse(wal->id + offset, segment);
}

static void read_owner(struct wal *wal)
{
    struct wal_record owner = wal_record_parse(0, read_part(wal, 0, wal->disk.block_size));
    if (owner.type != WAL_OWNER) {
        /* The file grows only once the owner is durable. */
        wal_fail(wal, wal->slot_count > 0 ? -EBADMSG : 0);
        return;
    }
    wal_fail(wal, decode_u32(&owner.body) == WAL_VERSION ? 0 : -EPROTO);
    wal->id = decode_u64(&owner.body);
    struct slice name = decode_bytes(&owner.body);
    slice_copy(wal->name, slice_take(&name, MIN(name.size, NAMES_MAX_NAME_SIZE)));
}

static bool replay_state(struct wal *wal, struct wal_record *record, bool is_oldest)
{
    wal->group = decode_u64(&record->body);
    wal->term = decode_u64(&record->body);
    wal->vote = decode_u64(&record->body);
    uint64_t last = decode_u64(&record->body);
    if (is_oldest || record->type == WAL_RESET) {
        ring_fini(&wal->places);
        wal->first = last + 1;
    }
    return !record->body.failed && last == wal_last(wal) && last < INT64_MAX;
}

static bool replay_entry(struct wal *wal, struct wal_record *record, size_t offset)
{
    uint64_t index = decode_u64(&record->body);
    struct entry entry;
    if (!entry_next(&record->body.rest, &entry) || index == 0 || index > wal_last(wal) + 1)
        return false;
    wal_note_entry(wal, index, entry, offset, record->size);
    return true;
}

/* Moves `offset` from the end of a record to the next, if there is one. */
static bool find_next(const struct wal *wal, struct slice segment, size_t *offset,
                      struct wal_record *record)
{
    *record = record_at(wal, segment, *offset);
    if (record->sequence == wal->sequence)
        return true;
    size_t block = roundup(*offset, wal->disk.block_size);
    *record = record_at(wal, segment, block);
    if (record->sequence != wal->sequence || record->synced_end != *offset)
        return false;
    *offset = block;
    return true;
}

static bool was_durable_beyond(const struct wal *wal, struct slice segment, size_t end)
{
    size_t block_size = wal->disk.block_size;
    for (size_t offset = roundup(end, block_size); offset < segment.size; offset += block_size) {
        struct wal_record record = record_at(wal, segment, offset);
        if (record.sequence == wal->sequence && record.synced_end > end)
            return true;
    }
    return false;
}

static bool replay_segment(struct wal *wal, size_t slot)
{
    struct slice segment = read_part(wal, wal_slot_offset(wal, slot), wal->disk.segment_size);
    struct wal_record record = record_at(wal, segment, 0);
    bool is_oldest = wal->slots.count == 0;
    if ((!is_oldest && record.synced_end != wal->synced_end) ||
        !replay_state(wal, &record, is_oldest))
        return false;
    *(size_t *)ring_push(&wal->slots) = slot;
    wal->sequence = record.sequence;
    size_t offset = record.size;
    for (; find_next(wal, segment, &offset, &record); offset += record.size)
        if (record.type == WAL_ENTRY ? !replay_entry(wal, &record, offset)
                                     : !replay_state(wal, &record, false))
            return false;
    wal->synced_end = offset;
    return !was_durable_beyond(wal, segment, offset);
}

/* Returns the number of slots if no segment has that sequence number. */
static size_t find_slot(const struct wal *wal, const uint64_t *sequences, uint64_t sequence)
{
    size_t slot = 0;
    while (slot < wal->slot_count && sequences[slot] != sequence)
        slot++;
    return slot;
}

/* Those before a gap in the sequence were not in use. */
static void replay_segments(struct wal *wal)
{
    size_t block_size = wal->disk.block_size;
    uint64_t *sequences = memory_new_zeroed(wal->slot_count + 1, sizeof(*sequences));
    uint64_t newest = 0, newest_written_to = 0;
    for (size_t slot = 0; slot < wal->slot_count; slot++) {
        struct slice start =
            read_part(wal, wal_slot_offset(wal, slot), block_size + 2 * wal_max_entry_size(wal));
        sequences[slot] = record_at(wal, start, 0).sequence;
        newest = MAX(newest, sequences[slot]);
        newest_written_to = MAX(newest_written_to, record_at(wal, start, block_size).sequence);
    }
    if (newest_written_to > newest || newest > UINT64_MAX / wal->disk.segment_size / 2)
        wal_fail(wal, -EBADMSG);
    uint64_t sequence = newest + 1;
    while (sequence > 1 && find_slot(wal, sequences, sequence - 1) < wal->slot_count)
        sequence--;
    for (; sequence <= newest && wal->error == 0; sequence++)
        if (!replay_segment(wal, find_slot(wal, sequences, sequence)))
            wal_fail(wal, -EBADMSG);
    free(sequences);
}

int wal_open(struct wal *wal, const struct wal_disk *disk)
{
    *wal = (struct wal){
        .disk = *disk, .first = 1, .places = RING_OF(struct wal_place), .slots = RING_OF(size_t)};
    /* A process that was killed may have left writes that can be read but are not yet durable. */
    wal_fail(wal, disk->sync(disk->context));
    int64_t size = disk->size(disk->context);
    wal_fail(wal, (int)MIN(size, 0));
    if (size < (int64_t)disk->block_size)
        return wal->error;
    wal->slot_count = ((uint64_t)size - disk->block_size) / disk->segment_size;
    read_owner(wal);
    replay_segments(wal);
    buffer_fini(&wal->scratch);
    return wal->error;
}
