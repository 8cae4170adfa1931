/* Checks that the log reads any file safely, and that a log which it accepts can be read and
 * written. An input is a series of steps, which write a sound log and then damage it. Damaged
 * records can be given a right checksum, or no other field would ever be reached. */
#include <errno.h>

#include "cluster/consensus/wal_record.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/store/memory_file.h"

#define SEGMENT_SIZE (4 * KIB)
#define MAX_STEPS 200
#define ID 7
/* Its checksum, its sequence, its synced end and its size. */
#define RECORD_HEAD_SIZE 24

enum step {
    STEP_APPEND,
    STEP_REPLACE,
    STEP_SYNC,
    STEP_VOTE,
    STEP_RESET,
    STEP_COMPACT,
    STEP_END,
};

static void append(struct wal *wal, uint64_t index, struct decoder *in)
{
    struct slice data = decode_raw(in, decode_u8(in) % wal_max_entry_size(wal));
    wal_append(wal, index, (struct entry){1 + wal->term, ENTRY_CHANGES, data});
}

/* One of the entries, or the next. */
static uint64_t choose_index(const struct wal *wal, struct decoder *in)
{
    return wal_last(wal) + 1 - decode_u8(in) % (wal->places.count + 1);
}

static void write_log(struct wal *wal, struct decoder *in)
{
    wal_renew(wal, ID, "a");
    for (size_t i = 0; i < MAX_STEPS && in->rest.size > 0; i++) {
        enum step step = decode_u8(in) % (STEP_END + 1);
        if (step == STEP_END)
            break;
        if (step == STEP_APPEND || step == STEP_REPLACE)
            append(wal, step == STEP_APPEND ? wal_last(wal) + 1 : choose_index(wal, in), in);
        else if (step == STEP_VOTE)
            wal_set_term(wal, wal->term + 1, decode_u8(in));
        else if (step == STEP_RESET)
            wal_reset(wal, 1, decode_u8(in));
        else if (step == STEP_COMPACT)
            wal_compact(wal, choose_index(wal, in));
        else
            wal_sync(wal);
    }
    CHECK(wal_sync(wal) == 0);
}

static uint64_t seed_at(size_t offset)
{
    return offset == 0 ? 0 : ID + (offset - MEMORY_FILE_BLOCK_SIZE) % SEGMENT_SIZE;
}

static struct slice bytes_from(const struct buffer *file, size_t offset)
{
    return (struct slice){file->data + offset, file->size - offset};
}

static size_t skip_records(const struct buffer *file, size_t offset, size_t count)
{
    while (count-- > 0)
        offset += wal_record_parse(seed_at(offset), bytes_from(file, offset)).size;
    return offset;
}

static void seal(struct buffer *file, size_t offset)
{
    struct decoder head = {.rest = bytes_from(file, offset)};
    decode_raw(&head, RECORD_HEAD_SIZE - sizeof(uint32_t));
    decode_bytes(&head);
    struct buffer through_record = {file->data, file->size - head.rest.size, file->capacity};
    if (!head.failed)
        wal_record_end(seed_at(offset), offset, &through_record);
}

static void damage(struct buffer *file, struct decoder *in)
{
    uint8_t how = decode_u8(in);
    size_t block = decode_u8(in) % howmany(file->size, MEMORY_FILE_BLOCK_SIZE);
    size_t record = skip_records(file, block * MEMORY_FILE_BLOCK_SIZE, how / 16);
    size_t offset = record + decode_u8(in);
    struct slice bytes = decode_raw(in, decode_u8(in) % 64);
    if (offset + bytes.size > file->size)
        return;
    slice_copy(file->data + offset, bytes);
    if (how % 4 != 0)
        seal(file, record);
    if (how % 16 == 0)
        file->size = MAX(offset, 1);
}

static void reopen(struct wal *wal)
{
    struct wal_disk disk = wal->disk;
    wal_close(wal);
    int result = wal_open(wal, &disk);
    CHECK(result == 0 || result == -EBADMSG || result == -EPROTO);
}

static void check_holds(struct wal *wal, uint64_t last, uint64_t term)
{
    CHECK(wal->error == 0 && wal_last(wal) == last && wal->term == term);
    for (uint64_t index = wal->first; index <= last; index++)
        CHECK(wal_read(wal, index).term == wal_term_at(wal, index) && wal->error == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct decoder in = {.rest = {(const char *)data, size}};
    struct memory_file file = {0};
    struct wal wal = {.disk = memory_file_disk(&file, SEGMENT_SIZE)};
    buffer_append(&file.cached, in.rest);
    reopen(&wal);

    write_log(&wal, &in);
    uint64_t last = wal_last(&wal), term = wal.term;
    reopen(&wal);
    check_holds(&wal, last, term);

    while (in.rest.size > 0)
        damage(&file.cached, &in);
    reopen(&wal);
    if (wal.error == 0 && wal.id != 0) {
        last = wal_last(&wal) + 1;
        wal_append(&wal, last, (struct entry){1, ENTRY_BARRIER, SLICE("")});
        wal_sync(&wal);
        check_holds(&wal, last, wal.term);
    }
    wal_close(&wal);
    memory_file_erase(&file);
    return 0;
}
