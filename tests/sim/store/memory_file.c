#include "tests/sim/store/memory_file.h"

#include <errno.h>

struct range {
    size_t start;
    size_t end;
};

static void set_size(struct buffer *image, size_t size)
{
    size_t added = size - MIN(size, image->size);
    memset(buffer_reserve(image, added), 0, added);
    image->size = size;
}

static void mark_dirty(struct memory_file *file, struct range range)
{
    buffer_append(&file->dirty, (struct slice){(const char *)&range, sizeof(range)});
}

static bool take_dirty(struct memory_file *file, struct range *range)
{
    if (file->dirty.size == 0)
        return false;
    file->dirty.size -= sizeof(*range);
    memcpy(range, file->dirty.data + file->dirty.size, sizeof(*range));
    range->end = MIN(range->end, MIN(file->cached.size, file->durable.size));
    return true;
}

static void copy_range(struct buffer *to, const struct buffer *from, struct range range)
{
    if (range.start < range.end)
        memcpy(to->data + range.start, from->data + range.start, range.end - range.start);
}

static void tear(struct memory_file *file, struct range block)
{
    size_t middle = block.start + dice_below(&file->dice, block.end - block.start);
    bool keeps_front = dice_chance(&file->dice, 50);
    copy_range(&file->durable, &file->cached,
               keeps_front ? (struct range){block.start, middle}
                           : (struct range){middle, block.end});
}

void memory_file_lose_power(struct memory_file *file)
{
    uint64_t kept_percent = DICE_PICK(&file->dice, 0, 50, 90, 100);
    if (dice_chance(&file->dice, kept_percent))
        set_size(&file->durable, file->cached.size);
    for (struct range range; take_dirty(file, &range);) {
        for (size_t at = range.start; at < range.end; at += MEMORY_FILE_BLOCK_SIZE) {
            struct range block = {at, MIN(at + MEMORY_FILE_BLOCK_SIZE, range.end)};
            if (dice_chance(&file->dice, kept_percent))
                copy_range(&file->durable, &file->cached, block);
            else if (dice_chance(&file->dice, 30))
                tear(file, block);
        }
    }
    file->cached.size = 0;
    buffer_append(&file->cached, buffer_slice(&file->durable));
}

void memory_file_erase(struct memory_file *file)
{
    buffer_fini(&file->cached);
    buffer_fini(&file->durable);
    buffer_fini(&file->dirty);
}

static int64_t size_of_file(void *file)
{
    return (int64_t)((struct memory_file *)file)->cached.size;
}

static int resize_file(void *context, uint64_t size)
{
    struct memory_file *file = context;
    if (file->is_full && size > file->cached.size)
        return -ENOSPC;
    if (hazard_decide(&file->hazard) != FATE_SUCCEEDS)
        return -EIO;
    if (size < file->cached.size)
        mark_dirty(file, (struct range){size, file->cached.size});
    set_size(&file->cached, size);
    return 0;
}

static int read_file(void *context, uint64_t offset, char *to, size_t size)
{
    const struct memory_file *file = context;
    if (offset + size > file->cached.size)
        return -EBADMSG;
    memcpy(to, file->cached.data + offset, size);
    return 0;
}

static int write_file(void *context, uint64_t offset, struct slice bytes)
{
    struct memory_file *file = context;
    if (file->is_full && offset + bytes.size > file->cached.size)
        return -ENOSPC;
    enum fate fate = hazard_decide(&file->hazard);
    if (fate == FATE_IS_VOID)
        return -EIO;
    if (fate == FATE_BREAKS_OFF)
        bytes.size = dice_below(&file->dice, bytes.size + 1);
    set_size(&file->cached, MAX(file->cached.size, offset + bytes.size));
    slice_copy(file->cached.data + offset, bytes);
    mark_dirty(file, (struct range){offset, offset + bytes.size});
    return fate == FATE_SUCCEEDS ? 0 : -EIO;
}

static int sync_file(void *context)
{
    struct memory_file *file = context;
    enum fate fate = hazard_decide(&file->hazard);
    if (fate == FATE_BREAKS_OFF)
        memory_file_lose_power(file);
    if (fate != FATE_SUCCEEDS)
        return -EIO;
    set_size(&file->durable, file->cached.size);
    for (struct range range; take_dirty(file, &range);)
        copy_range(&file->durable, &file->cached, range);
    return 0;
}

struct wal_disk memory_file_disk(struct memory_file *file, size_t segment_size)
{
    return (struct wal_disk){file,         MEMORY_FILE_BLOCK_SIZE,
                             segment_size, size_of_file,
                             resize_file,  read_file,
                             write_file,   sync_file};
}
