/* A replica as the state machine of consensus: it does as cluster/consensus/machine.h says. */
#pragma once

#include "server/store/replica.h"

void follower_on_order(struct replica *replica, struct machine_event order, uint64_t wall_us);

/* With the position that is durable, if there is one. */
void follower_tell_position(struct replica *replica, enum machine_event_type type, uint64_t number);

void follower_fini(struct replica *replica);
