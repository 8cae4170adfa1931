/* The messages that scripts have published, on their way out of the server. Those of one turn are a
 * publication, which is committed with that turn. The server's node then broadcasts it, and no
 * later response leaves before it has settled. The next epoch sends again what may not have.
 *
 *     publication  u64 id, u64 when it was made, in microseconds since 1970, the messages
 *
 * Ids count up from a random point in each epoch. They are kept as the responses of session 0, with
 * serials of their own. */
#pragma once

#include "common/blob.h"
#include "common/ring.h"
#include "server/store/disk/records.h"

struct publications {
    struct buffer open; /* this turn's messages */
    struct ring unsettled;
    size_t sent_count; /* of those */
    uint64_t last_id;
    uint64_t last_serial;
    uint64_t settled_serial;
    uint64_t deleted_serial;
    uint64_t deleted_us;
    bool is_loaded;
};

void publications_init(struct publications *publications);
void publications_fini(struct publications *publications);

/* Once in each epoch, inside a transaction, before its first response. */
void publications_load(struct publications *publications, struct records *records, uint64_t random);

/* Before the commit that becomes that proposal: stores this turn's. */
void publications_seal(struct publications *publications, struct records *records,
                       uint64_t proposal, uint64_t wall_us);

/* Returns the next to be sent, as far as that proposal's, or NULL. Unref it. */
struct blob *publications_next(struct publications *publications, uint64_t proposal);

/* The publication with this id has settled, and so have all before it. */
void publications_settle(struct publications *publications, uint64_t id);
