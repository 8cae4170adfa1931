/* Checks the headers of the LMDB pages that records lie in. Reading ignores most of a header and
 * writing trusts it, so damage there would otherwise be found only by spreading. */
#pragma once

#include <lmdb.h>

#include "common/base.h"

/* Zeroed but for `page_size` before a walk over the records of a read-only transaction. */
struct page_audit {
    size_t page_size;
    uintptr_t map;         /* where the pages seen so far say that the file is mapped */
    size_t overflow_pages; /* those that hold values, as their headers count them */
};

bool page_audit_record(struct page_audit *audit, MDB_val key, MDB_val value);
