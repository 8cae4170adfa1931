/* The elements of deleted keys, which are reclaimed a slice at a time.
 *
 *     garbage  key    'g', u8 type, the 12 bytes of the id that the key had
 *              value  nothing */
#pragma once

#include "server/store/keys/key_record.h"

/* Those of a small key go at once. */
void garbage_add(struct records *records, enum key_type type, struct record_key id);

/* Reclaims a slice. Returns whether any garbage is left. */
bool garbage_collect(struct records *records);

bool garbage_exists(struct records *records);
