/* A list, at its ends. The chunks there are held in memory while a transaction works on it, so that
 * most pushes and pops do not reach the disk. An empty list does not exist.
 *
 * Each function takes a key that is a list or does not exist. A value that it gives is valid until
 * the next call on the keyspace. */
#pragma once

#include "server/store/keys/keyspace.h"
#include "server/store/lists/chunk.h"

#define LIST_MAX_VALUE_SIZE (512 * MIB)

extern const struct key_methods list_methods;

/* It is never refused, so that a job can always be put back: for a new one, ask for room first. */
void list_push(struct key *key, enum list_end end, struct slice value);

/* The list must exist for these four. */

size_t list_peek_size(struct key *key, enum list_end end);
struct slice list_peek_value(struct key *key, enum list_end end);
struct slice list_pop_value(struct key *key, enum list_end end);

/* A pop and a push that need no room for the value. */
struct slice list_move(struct key *source, enum list_end from, struct key *destination,
                       enum list_end to);

/* Keeps only `count` values from index `first` on, all of which exist. The time grows with what is
 * kept or with what is dropped, whichever is less, and with the distance from the nearer end. */
void list_trim(struct key *key, uint64_t first, uint64_t count);
