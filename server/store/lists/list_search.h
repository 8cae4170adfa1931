/* The operations that reach into the middle of a list, a chunk at a time. The list must exist. */
#pragma once

#include "server/store/lists/list.h"

/* Walks from the nearer end to the chunk that holds `index`, and gives the index within it. Returns
 * false if the transaction has failed. */
bool list_locate(struct key *key, uint64_t index, struct chunk_walk *walk, size_t *offset);

/* `value` is valid during the call, which must not use the keyspace. Returns whether to go on. */
typedef bool list_visitor(void *context, struct slice value);

/* Visits `count` values (1 or more) from index `first` on, away from the `from` end. All of them
 * must exist. */
void list_visit(struct key *key, uint64_t first, uint64_t count, enum list_end from,
                list_visitor *visit, void *context);

/* Removes up to `limit` values equal to `value`, nearest to `from` first. Returns their number, or
 * -ENOSPC, with nothing removed, if they are spread over more pages than a full disk has room to
 * rewrite. Removing one value is never refused. */
int64_t list_remove_values(struct key *key, enum list_end from, uint64_t limit, struct slice value);
