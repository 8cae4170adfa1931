/* What concerns all the keys of a database. Each of these closes the open keys. */
#pragma once

#include "server/store/keys/keyspace.h"

/* As key_record_scan(), but visits only keys that exist. */
uint64_t database_scan(struct keyspace *keyspace, unsigned database, uint64_t cursor, size_t count,
                       key_visitor *visit, void *context);

/* Whether database_flush() may be called: not while 65,535 earlier flushes await reclaiming. */
bool database_can_flush(struct keyspace *keyspace, unsigned database);

/* Deletes all its keys, in as little time whatever their number. */
void database_flush(struct keyspace *keyspace, unsigned database);

/* Whether a key may have expired, and not have been deleted. It needs no transaction. */
static inline bool databases_have_expired_keys(const struct keyspace *keyspace)
{
    return keyspace->next_expiry_ms < keyspace->now_ms;
}

/* Deletes such keys, for about so much keyspace_work(). */
void databases_expire_keys(struct keyspace *keyspace, uint64_t work);
