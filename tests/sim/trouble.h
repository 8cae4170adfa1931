/* The random things that a scenario does to nodes and to the network. */
#pragma once

#include "tests/sim/traffic.h"

/* At its old address or a new one. */
void trouble_start_node(struct traffic *traffic, enum node node, unsigned seeds);

/* By a crash or with a goodbye. */
void trouble_stop_node(struct sim *sim, enum node node);

/* Lets a node answer publishes that another does not get, and then ends it. */
void trouble_outrun_and_stop(struct traffic *traffic, enum node node, enum node other);

/* Until the next healing, keeps the node from answering any other within member-timeout. */
void trouble_sicken(struct traffic *traffic, enum node node);

/* One fault of any kind, a start or a healing. */
void trouble_wreak_havoc(struct traffic *traffic, bool may_stop);

/* Lets about as long pass as members wait for each other, so that some give up and some do not. */
void trouble_outlast_patience(struct traffic *traffic);
