/* WATCH. The store remembers no watcher: the client's node holds a token for each key, and sends it
 * with EXEC. So a watch outlives a failover.
 *
 * A key that does not exist is given a record with no type, which its creation replaces. That is
 * how one that is made and then deleted is noticed. Its version counts the tokens that are out.
 *
 *     token  u8 database, u32 size, the name, u64 the store's id, the key's id, u64 its version */
#pragma once

#include "server/store/keys/keyspace.h"

/* How long a watch on a key that does not exist holds, and its record stays if it is not released.
 */
#define WATCH_ABSENCE_MS (10 * 60 * INT64_C(1000))

/* Of a token, but for the name. */
#define WATCH_TOKEN_OVERHEAD (1 + sizeof(uint32_t) + 2 * sizeof(uint64_t) + RECORD_PREFIX_SIZE)

/* Appends its token. */
void watch_key(struct key *key, struct buffer *tokens);

/* Whether all of those keys are as they were. */
bool watch_holds(struct keyspace *keyspace, struct slice tokens);

/* They will not be used again. */
void watch_release(struct keyspace *keyspace, struct slice tokens);
