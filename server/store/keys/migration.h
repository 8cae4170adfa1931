/* Brings a store of version 1 up to date.
 *
 * That had only lists, whose chunks lay under a prefix that began with 'l' and the database. In the
 * place of chunk 0 was a header: u64 length, and the name as an item. The chunks stay where they
 * are, and the prefix becomes the key's id. Each commit turns some headers into keys' records, so a
 * migration that is cut short goes on at the next start. The store has an identity only afterwards.
 */
#pragma once

#include "server/store/keys/keyspace.h"

/* Call it outside a transaction. Returns as records_commit() does. */
int migration_run(struct keyspace *keyspace);
