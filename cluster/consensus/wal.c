#include "cluster/consensus/wal.h"

#include <errno.h>
#include <stdio.h>

#include "cluster/consensus/wal_record.h"

/* Up to here the file never shrinks, since a slot's first use is slow. */
#define KEPT_SLOTS 8

void wal_close(struct wal *wal)
{
    ring_fini(&wal->places);
    ring_fini(&wal->slots);
    buffer_fini(&wal->segment);
    buffer_fini(&wal->scratch);
}

void wal_fail(struct wal *wal, int error)
{
    if (wal->error == 0)
        wal->error = error;
}

static void sync_disk(struct wal *wal)
{
    if (wal->error == 0)
        wal->error = wal->disk.sync(wal->disk.context);
}

/* Fills the last block of `bytes` with zeros, and makes them durable from `start` on. */
static void write_blocks(struct wal *wal, uint64_t offset, struct buffer *bytes, size_t start)
{
    size_t padding = roundup(bytes->size, wal->disk.block_size) - bytes->size;
    memset(buffer_extend(bytes, padding), 0, padding);
    if (wal->error == 0)
        wal->error = wal->disk.write(wal->disk.context, offset + start,
                                     (struct slice){bytes->data + start, bytes->size - start});
    sync_disk(wal);
}

void wal_renew(struct wal *wal, uint64_t id, const char *name)
{
    wal_close(wal);
    *wal = (struct wal){
        .disk = wal->disk, .id = id, .first = 1, .places = wal->places, .slots = wal->slots};
    snprintf(wal->name, sizeof(wal->name), "%s", name);
    wal->error = wal->disk.resize(wal->disk.context, 0);
    sync_disk(wal);

    wal_record_begin(wal, WAL_OWNER, &wal->scratch);
    encode_u32(&wal->scratch, WAL_VERSION);
    encode_u64(&wal->scratch, id);
    encode_bytes(&wal->scratch, slice_of(wal->name));
    wal_record_end(0, 0, &wal->scratch);
    write_blocks(wal, 0, &wal->scratch, 0);
}

static size_t slot_of(const struct wal *wal, uint64_t sequence)
{
    return *(size_t *)ring_at(&wal->slots, wal->slots.count - 1 - (wal->sequence - sequence));
}

int wal_sync(struct wal *wal)
{
    if (wal->written_size < wal->segment.size) {
        wal->synced_end = wal->segment.size;
        write_blocks(wal, wal_slot_offset(wal, slot_of(wal, wal->sequence)), &wal->segment,
                     wal->written_size);
        wal->written_size = wal->segment.size;
    }
    return wal->error;
}

static int set_slot_count(struct wal *wal, size_t count)
{
    int result = wal->disk.resize(wal->disk.context, wal_slot_offset(wal, count));
    if (result == 0)
        wal->slot_count = count;
    return result;
}

static bool is_in_use(const struct wal *wal, size_t slot)
{
    for (size_t i = 0; i < wal->slots.count; i++)
        if (*(size_t *)ring_at(&wal->slots, i) == slot)
            return true;
    return false;
}

static void put_state(struct wal *wal, enum wal_record_type type)
{
    size_t offset = wal_record_begin(wal, type, &wal->segment);
    encode_u64(&wal->segment, wal->group);
    encode_u64(&wal->segment, wal->term);
    encode_u64(&wal->segment, wal->vote);
    encode_u64(&wal->segment, wal_last(wal));
    wal_record_end(wal->id + offset, offset, &wal->segment);
}

/* The slot's old first record is gone for good before any other of its records is overwritten. */
static void start_segment(struct wal *wal)
{
    size_t slot = 0;
    while (is_in_use(wal, slot))
        slot++;
    if (wal_sync(wal) == 0 && slot == wal->slot_count)
        wal->error = set_slot_count(wal, slot + 1);
    *(size_t *)ring_push(&wal->slots) = slot;
    wal->sequence++;
    wal->segment.size = wal->written_size = 0;
    buffer_reserve(&wal->segment, wal->disk.segment_size);
    put_state(wal, WAL_STATE);
    wal_sync(wal);
}

static size_t room_in_segment(const struct wal *wal)
{
    return wal->segment.size > 0 ? wal->disk.segment_size - wal->segment.size : 0;
}

static void make_room(struct wal *wal, size_t data_size)
{
    if (room_in_segment(wal) < WAL_RECORD_OVERHEAD + data_size)
        start_segment(wal);
}

void wal_set_term(struct wal *wal, uint64_t term, uint64_t vote)
{
    make_room(wal, 0);
    wal->term = term;
    wal->vote = vote;
    put_state(wal, WAL_STATE);
}

void wal_reset(struct wal *wal, uint64_t group, uint64_t last)
{
    make_room(wal, 0);
    ring_fini(&wal->places);
    wal->group = group;
    wal->first = last + 1;
    put_state(wal, WAL_RESET);
}

/* Half a segment is left over, for votes and for what is lost at the ends of segments. */
bool wal_reserve(struct wal *wal, size_t count, size_t size)
{
    size_t half = wal->disk.segment_size / 2;
    size_t needed = size + count * WAL_RECORD_OVERHEAD + half;
    size_t slots = wal->slots.count + howmany(needed - MIN(needed, room_in_segment(wal)), half);
    if (slots > wal->slot_count && wal->error == 0) {
        int result = set_slot_count(wal, slots);
        if (result != -ENOSPC && result != -EDQUOT && result != -EFBIG)
            wal_fail(wal, result);
    }
    return slots <= wal->slot_count;
}

void wal_append(struct wal *wal, uint64_t index, struct entry entry)
{
    CHECK(index >= wal->first && index <= wal_last(wal) + 1);
    make_room(wal, entry.data.size);
    size_t offset = wal_record_begin(wal, WAL_ENTRY, &wal->segment);
    encode_u64(&wal->segment, index);
    entry_encode(entry, &wal->segment);
    wal_record_end(wal->id + offset, offset, &wal->segment);
    wal_note_entry(wal, index, entry, offset, wal->segment.size - offset);
}

void wal_compact(struct wal *wal, uint64_t first)
{
    /* Or a crash could bring back entries that were replaced, without those that replaced them. */
    wal_sync(wal);
    for (; wal->first < first && wal->places.count > 0; wal->first++)
        ring_pop(&wal->places);
    const struct wal_place *oldest = wal_find(wal, wal->first);
    uint64_t sequence = oldest ? oldest->offset / wal->disk.segment_size : wal->sequence;
    while (wal->slots.count > wal->sequence - sequence + 1)
        ring_pop(&wal->slots);

    size_t count = wal->slot_count;
    while (count > MAX(KEPT_SLOTS, wal->slots.count + 2) && !is_in_use(wal, count - 1))
        count--;
    if (count < wal->slot_count && wal->error == 0)
        wal->error = set_slot_count(wal, count);
}

struct entry wal_read(struct wal *wal, uint64_t index)
{
    const struct wal_place *place = wal_find(wal, index);
    CHECK(place);
    uint64_t sequence = place->offset / wal->disk.segment_size;
    size_t offset = place->offset % wal->disk.segment_size;
    struct slice bytes = {.size = place->size};
    if (sequence == wal->sequence && wal->segment.size > 0) {
        bytes.data = wal->segment.data + offset;
    } else {
        wal->scratch.size = 0;
        bytes.data = buffer_reserve(&wal->scratch, bytes.size);
        wal_fail(wal, wal->disk.read(wal->disk.context,
                                     wal_slot_offset(wal, slot_of(wal, sequence)) + offset,
                                     wal->scratch.data, bytes.size));
    }
    struct wal_record record = wal_record_parse(wal->id + offset, bytes);
    struct entry entry;
    if (record.sequence == sequence && decode_u64(&record.body) == index &&
        entry_next(&record.body.rest, &entry))
        return entry;
    wal_fail(wal, -EBADMSG);
    return (struct entry){place->term, ENTRY_BARRIER, SLICE("")};
}

uint64_t wal_size_from(const struct wal *wal, uint64_t index)
{
    const struct wal_place *from = wal_find(wal, MAX(index, wal->first));
    const struct wal_place *last = wal_find(wal, wal_last(wal));
    return from ? last->offset + last->size - from->offset : 0;
}
