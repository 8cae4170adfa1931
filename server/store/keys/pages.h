/* Bytes of any size under an id, which can be read and changed in part. Their owner knows the size.
 *
 *     page  key    the id, u64 index (from 0)
 *           value  up to 4,072 bytes; those that are missing, and missing pages, are zero */
#pragma once

#include "server/store/keys/record_key.h"

/* Appends `size` bytes from `offset` on to `out`. */
void pages_read(struct records *records, struct record_key id, size_t offset, size_t size,
                struct buffer *out);

/* `bytes` must not lie in the store. */
void pages_write(struct records *records, struct record_key id, size_t offset, struct slice bytes);

/* As slice_compare(), of the first `size` bytes with `other`. No page may be missing. */
int pages_compare(struct records *records, struct record_key id, size_t size, struct slice other);

/* Deletes them until records_work() reaches `work`. Returns true if that was all. */
bool pages_reclaim(struct records *records, struct record_key id, uint64_t work);
