#include "server/store/disk/store_pages.h"

#define LEAF_PAGE 0x02
#define OVERFLOW_PAGE 0x04
#define NODE_HEADER_SIZE 8

/* As in version 1 of LMDB's file format, the only one that LMDB 0.9 opens. */
struct page_header {
    size_t number;
    uint16_t unused;
    uint16_t kind;
    union {
        struct {
            uint16_t start;
            uint16_t end;
        } gap;
        uint32_t page_count;
    };
};

/* The page that `bytes` lie in, if it is of `kind` and knows its own place in the file. */
static const struct page_header *page_of(struct page_audit *audit, const char *bytes, uint16_t kind)
{
    const struct page_header *page = (const void *)(bytes - (uintptr_t)bytes % audit->page_size);
    uintptr_t map = (uintptr_t)page - page->number * audit->page_size;
    if (audit->map == 0)
        audit->map = map;
    bool in_place = page->number == ((uintptr_t)page - audit->map) / audit->page_size;
    return in_place && page->kind == kind ? page : NULL;
}

bool page_audit_record(struct page_audit *audit, MDB_val key, MDB_val value)
{
    const char *node = (const char *)key.mv_data - NODE_HEADER_SIZE;
    const struct page_header *leaf = page_of(audit, node, LEAF_PAGE);
    if (!leaf || leaf->gap.start > leaf->gap.end || node < (const char *)leaf + leaf->gap.end)
        return false;
    if ((uintptr_t)value.mv_data - (uintptr_t)leaf < audit->page_size)
        return true;
    const struct page_header *overflow = page_of(audit, value.mv_data, OVERFLOW_PAGE);
    if (overflow)
        audit->overflow_pages += overflow->page_count;
    return overflow != NULL;
}
