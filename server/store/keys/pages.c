#include "server/store/keys/pages.h"

#include "server/store/disk/store_space.h"
#include "server/store/keys/item.h"

#define PAGE_CAPACITY STORE_MAX_VALUE_SIZE

static struct slice get_page(struct records *records, struct record_key id, size_t offset)
{
    struct slice page = SLICE("");
    id = record_key_at(id, offset / PAGE_CAPACITY);
    records_get(records, record_key_slice(&id), &page);
    return (struct slice){page.data, MIN(page.size, PAGE_CAPACITY)};
}

void pages_read(struct records *records, struct record_key id, size_t offset, size_t size,
                struct buffer *out)
{
    char *at = buffer_extend(out, size);
    for (size_t part; size > 0; offset += part, at += part, size -= part) {
        struct slice page = get_page(records, id, offset);
        part = MIN(size, PAGE_CAPACITY - offset % PAGE_CAPACITY);
        slice_take(&page, MIN(page.size, offset % PAGE_CAPACITY));
        page.size = MIN(page.size, part);
        memset(slice_copy(at, page), 0, part - page.size);
    }
}

/* Returns the page with `part` in its place, which may lie in `scratch`. */
static struct slice patch(struct slice page, size_t start, struct slice part, char *scratch)
{
    if (start == 0 && part.size >= page.size)
        return part;
    memset(slice_copy(scratch, page), 0, PAGE_CAPACITY - page.size);
    slice_copy(scratch + start, part);
    return (struct slice){scratch, MAX(page.size, start + part.size)};
}

void pages_write(struct records *records, struct record_key id, size_t offset, struct slice bytes)
{
    char scratch[PAGE_CAPACITY];
    while (bytes.size > 0) {
        size_t start = offset % PAGE_CAPACITY;
        struct slice part = slice_take(&bytes, MIN(bytes.size, PAGE_CAPACITY - start));
        struct slice old = part.size < PAGE_CAPACITY ? get_page(records, id, offset) : SLICE("");
        struct slice page = patch(old, start, part, scratch);
        struct record_key key = record_key_at(id, offset / PAGE_CAPACITY);
        records_space(records)->added_size += item_cost(page.size);
        records_put(records, record_key_slice(&key), page);
        offset += part.size;
    }
}

int pages_compare(struct records *records, struct record_key id, size_t size, struct slice other)
{
    for (size_t offset = 0; offset < size; offset += PAGE_CAPACITY) {
        int order = slice_compare(get_page(records, id, offset),
                                  slice_take(&other, MIN(other.size, PAGE_CAPACITY)));
        if (order != 0)
            return order;
    }
    return other.size > 0 ? -1 : 0;
}

bool pages_reclaim(struct records *records, struct record_key id, uint64_t work)
{
    while (record_key_seek(records, &id, RECORD_PREFIX_SIZE, SEEK_FORWARD, NULL)) {
        if (records_work(records) >= work)
            return false;
        records_delete(records, record_key_slice(&id));
    }
    return true;
}
