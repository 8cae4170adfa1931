#include "server/store/disk/redo.h"

#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/codec.h"

#define BLOCK_SIZE SYNCED_FILE_BLOCK_SIZE
#define LEAST_FILE_SIZE (4 * MIB)
#define MOST_FILE_SIZE (16 * MIB)
/* The file is this part of the store's contents, since the more pages there are, the more seldom
 * two commits change the same. */
#define CONTENTS_PER_FILE 4
/* For a larger commit, writing it twice costs more than LMDB's second sync. One that is scattered
 * may be larger, as LMDB would also write a page of its own tree for each change. */
#define MAX_ENTRY_SIZE (256 * KIB)
#define MAX_SCATTERED_ENTRY_SIZE (3 * MIB)
#define NO_GENERATION 0
#define CHECKSUM_SIZE sizeof(uint64_t)
#define HEAD_SIZE (CHECKSUM_SIZE + sizeof(uint64_t) + sizeof(uint32_t))

struct entry {
    uint64_t generation;
    struct slice changes;
    size_t room; /* that it takes in the file; 0 if there is no sound entry */
};

static uint64_t checksum(struct slice entry, size_t offset)
{
    slice_take(&entry, CHECKSUM_SIZE);
    return XXH3_64bits_withSeed(entry.data, entry.size, offset);
}

static struct entry entry_at(struct slice file, size_t offset)
{
    slice_take(&file, MIN(offset, file.size));
    struct decoder in = {.rest = file};
    uint64_t expected = decode_u64(&in);
    struct entry entry = {.generation = decode_u64(&in)};
    entry.changes = decode_bytes(&in);
    file.size -= in.rest.size;
    if (!in.failed && checksum(file, offset) == expected)
        entry.room = roundup(file.size, BLOCK_SIZE);
    return entry;
}

static bool is_current(const struct redo *redo, struct entry entry)
{
    return entry.room > 0 && entry.generation == redo->generation;
}

static int read_file(const struct redo *redo, size_t most, struct buffer *file)
{
    ssize_t size = 1;
    while (file->size < most && size > 0) {
        size_t wanted = most - file->size;
        size = pread(redo->file.fd, buffer_reserve(file, wanted), wanted, (off_t)file->size);
        file->size += (size_t)MAX(size, 0);
    }
    return size < 0 ? -errno : 0;
}

static int find_entries(struct redo *redo, struct slice file)
{
    struct entry entry;
    while (is_current(redo, entry = entry_at(file, redo->size)))
        redo->size += entry.room;
    if (entry.room > 0)
        return 0;
    /* An entry is written only after the one before is synced, so none can follow a torn one. */
    for (size_t offset = redo->size; offset < file.size; offset += BLOCK_SIZE)
        if (is_current(redo, entry_at(file, offset)))
            return -EBADMSG;
    return 0;
}

int redo_open(struct redo *redo, int directory_fd, uint64_t generation)
{
    *redo = (struct redo){.generation = generation};
    int result = synced_file_open(&redo->file, directory_fd, REDO_FILE);
    if (result < 0)
        return result;
    struct buffer file = {0};
    result = read_file(redo, MOST_FILE_SIZE, &file);
    if (result == 0)
        result = find_entries(redo, buffer_slice(&file));
    redo->capacity = roundup(file.size, BLOCK_SIZE);
    buffer_fini(&file);
    /* A restored backup brings back a generation of which the file may hold later entries. They
     * would come to life behind a new one. */
    if (redo->size == 0)
        redo->generation = NO_GENERATION;
    return result;
}

/* Overwriting zeros changes none of the file's metadata, which halves the time of a sync. */
void redo_grow(struct redo *redo, size_t contents_size)
{
    static const char zeros[BLOCK_SIZE];
    size_t size =
        MAX(LEAST_FILE_SIZE, MIN(contents_size / CONTENTS_PER_FILE, MOST_FILE_SIZE)) / MIB * MIB;
    while (!redo->has_failed && redo->capacity < size &&
           pwrite(redo->file.fd, zeros, BLOCK_SIZE, (off_t)redo->capacity) == BLOCK_SIZE)
        redo->capacity += BLOCK_SIZE;
}

int redo_sync(const struct redo *redo, int directory_fd)
{
    return fsync(redo->file.fd) == 0 && fsync(directory_fd) == 0 ? 0 : -errno;
}

void redo_close(struct redo *redo)
{
    synced_file_close(&redo->file);
    buffer_fini(&redo->entry);
}

void redo_begin(struct redo *redo)
{
    redo->entry.size = 0;
    buffer_extend(&redo->entry, HEAD_SIZE);
}

void redo_note(struct redo *redo, struct change change)
{
    if (redo->entry.size <= MAX_SCATTERED_ENTRY_SIZE)
        change_encode(change, &redo->entry);
}

bool redo_can_append(const struct redo *redo, size_t added_size)
{
    size_t most = added_size < redo->entry.size / 2 ? MAX_SCATTERED_ENTRY_SIZE : MAX_ENTRY_SIZE;
    return redo->generation != NO_GENERATION && redo->entry.size <= most &&
           redo->size + redo->entry.size <= redo->capacity;
}

int redo_append(struct redo *redo)
{
    struct buffer *entry = &redo->entry;
    char *at = put_integer(entry->data + CHECKSUM_SIZE, redo->generation, sizeof(uint64_t));
    put_integer(at, entry->size - HEAD_SIZE, sizeof(uint32_t));
    put_integer(entry->data, checksum(buffer_slice(entry), redo->size), CHECKSUM_SIZE);

    int result = synced_file_write(&redo->file, redo->size, buffer_slice(entry));
    if (result == 0)
        result = synced_file_sync(&redo->file);
    if (result == 0)
        redo->size += roundup(entry->size, BLOCK_SIZE);
    else
        redo->capacity = redo->size;
    redo->has_failed |= result < 0;
    return result;
}

int redo_replay(const struct redo *redo, void (*apply)(void *context, struct change change),
                void *context)
{
    struct buffer file = {0};
    int result = read_file(redo, redo->size, &file);
    for (size_t offset = 0; result == 0 && offset < redo->size;) {
        struct entry entry = entry_at(buffer_slice(&file), offset);
        result = is_current(redo, entry) ? 0 : -EBADMSG;
        for (struct change change; result == 0 && change_next(&entry.changes, &change);)
            apply(context, change);
        offset += entry.room;
    }
    buffer_fini(&file);
    return result;
}

void redo_restart(struct redo *redo, uint64_t generation)
{
    redo->generation = generation;
    redo->size = 0;
}
