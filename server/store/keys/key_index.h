/* Finds keys by something other than their name. The records have no value.
 *
 *     expiry  key  'x', u64 the key's expiry, its place
 *     queue   key  'q', the place of a list or a stream */
#pragma once

#include "server/store/keys/key_record.h"

void key_index_update(struct records *records, struct record_key place, struct key_traits before,
                      struct key_traits after);

/* Finds the key that expires first. */
bool key_index_first_expiry(struct records *records, int64_t *expires_ms, struct record_key *place);

/* Moves `place` to that of the next list or stream. Start with a zeroed one. */
bool key_index_next_queue(struct records *records, struct record_key *place);
