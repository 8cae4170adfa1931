/* Composes the updates that we send, and hands the parts of those we get to their owners. */
#pragma once

#include "cluster/state.h"

#define UPDATE_TO_ALL 0

/* Sends `cluster->frame` on a direct link, or on every broadcast link. */
void update_transmit(struct cluster *cluster, uint64_t link);

void update_free_scratch(struct cluster *cluster);

/* Each sends one frame, with as much of our batches between two positions as fits, and returns the
 * position that it reached. */
uint64_t update_broadcast(struct cluster *cluster, uint64_t from, uint64_t to);
uint64_t update_send(struct cluster *cluster, struct member *member, uint64_t from, uint64_t to);

/* Sends the heartbeat if it is time, and whatever no frame has carried yet. */
void update_send_due(struct cluster *cluster);

/* May remove the member. */
void update_receive(struct cluster *cluster, struct member *member, enum link_kind kind,
                    const struct wire_update *update);
