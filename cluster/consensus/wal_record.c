#include "cluster/consensus/wal_record.h"

#include <xxhash.h>

#define CHECKSUM_SIZE sizeof(uint64_t)
#define HEAD_SIZE (CHECKSUM_SIZE + sizeof(uint64_t) + 2 * sizeof(uint32_t))

static uint64_t checksum(uint64_t seed, const char *record, size_t size)
{
    return XXH3_64bits_withSeed(record + CHECKSUM_SIZE, size - CHECKSUM_SIZE, seed);
}

size_t wal_record_begin(const struct wal *wal, enum wal_record_type type, struct buffer *out)
{
    size_t offset = out->size;
    encode_u64(out, 0);
    encode_u64(out, wal->sequence);
    encode_u32(out, (uint32_t)wal->synced_end);
    encode_begin(out);
    encode_u8(out, (uint8_t)type);
    return offset;
}

void wal_record_end(uint64_t seed, size_t offset, struct buffer *out)
{
    encode_end(out, offset + HEAD_SIZE);
    put_integer(out->data + offset, checksum(seed, out->data + offset, out->size - offset),
                CHECKSUM_SIZE);
}

struct wal_record wal_record_parse(uint64_t seed, struct slice bytes)
{
    struct decoder in = {.rest = bytes};
    uint64_t expected = decode_u64(&in);
    struct wal_record record = {.sequence = decode_u64(&in)};
    record.synced_end = decode_u32(&in);
    record.body.rest = decode_bytes(&in);
    record.type = decode_u8(&record.body);
    record.size = bytes.size - in.rest.size;
    if (record.body.failed || checksum(seed, bytes.data, record.size) != expected)
        return (struct wal_record){0};
    return record;
}

void wal_note_entry(struct wal *wal, uint64_t index, struct entry entry, size_t offset, size_t size)
{
    wal->first = MIN(wal->first, index);
    ring_truncate(&wal->places, index - wal->first);
    *(struct wal_place *)ring_push(&wal->places) = (struct wal_place){
        entry.term, wal->sequence * wal->disk.segment_size + offset, (uint32_t)size, entry.kind};
}
