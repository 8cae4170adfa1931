/* Starts and stops Raft on this copy: at first, around a refill, and after a failure of the disk.
 */
#pragma once

#include "cluster/consensus/state.h"

void lifecycle_on_opened(struct consensus *consensus, struct machine_event opened);

/* Stops, as if it had crashed, and tries again after a while. */
void lifecycle_fail(struct consensus *consensus);

/* The log lacks entries that this copy has acknowledged. It starts again under a new id. */
void lifecycle_rejoin(struct consensus *consensus);

void lifecycle_advance(struct consensus *consensus);

void lifecycle_stop(struct consensus *consensus);
