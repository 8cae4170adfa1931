/* A time in which a process could have run at a seed's address, answered publishes and ended, all
 * without our meeting it: we were stalled, or we were alone and the address did not answer.
 *
 * Once the address answers again, only a member that was running all that time can still tell us of
 * such a process. Without one we report a loss. */
#pragma once

#include "cluster/state.h"

/* Zeroed while there is none. */
struct blind_spot {
    uint64_t since_us;
    uint64_t until_us;
};

/* It has lasted until now. */
void blind_spot_extend(const struct cluster *cluster, struct blind_spot *spot, uint64_t since_us);

/* Does nothing if there is none. */
void blind_spot_end(struct cluster *cluster, struct blind_spot *spot,
                    const struct address *address);
