/* The scripts that clients have sent, which are in the store so that any leader has them. They are
 * in two trees, so that those of EVAL never push out those of SCRIPT LOAD.
 *
 *     entry  key    the digest; the trees' id is 's' and 11 zero bytes
 *            value  the source */
#pragma once

#include "server/script/interpreter.h"
#include "server/store/keys/keyspace.h"

/* The numbers of their roots. */
enum script_origin {
    SCRIPT_LOADED,
    SCRIPT_EVALUATED,
};

/* As tree_get(). */
bool script_cache_get(struct keyspace *keyspace, const struct script_digest *digest,
                      struct slice *source);

/* If there are too many, one at random goes. Clients send a script again when told NOSCRIPT. */
void script_cache_add(struct keyspace *keyspace, enum script_origin origin,
                      const struct script_digest *digest, struct slice source);

void script_cache_flush(struct keyspace *keyspace);
