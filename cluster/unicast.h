/* The application's own messages to and from a member, and telling it who can be written to. */
#pragma once

#include "cluster/state.h"

/* Starts a session under a new peer number. */
void unicast_open(struct cluster *cluster, struct member *member);

/* Tells the application that it has ended. Free its channel afterwards. */
void unicast_close(struct cluster *cluster, struct member *member);

void unicast_on_header(struct cluster *cluster, struct member *member, enum unicast_lane lane,
                       struct wire_channel *channel);

/* Tells the application if the member has come or gone. */
void unicast_announce(struct cluster *cluster, struct member *member);
