/* Our own calls: the replay log, the window of broadcast frames, and settling. */
#pragma once

#include "cluster/state.h"

void origin_init(struct origin *origin);
void origin_fini(struct origin *origin);

void origin_call(struct cluster *cluster, struct blob *call, void *token);

/* A member's answer to the call that ends at `position`. */
void origin_on_answer(struct cluster *cluster, uint64_t position, struct slice answer);

/* Broadcasts what the window allows, settles what is answered, and trims the log. */
void origin_advance(struct cluster *cluster);

/* For how long the oldest frame that waits for this member in step has done so. */
uint64_t origin_time_waited_us(const struct cluster *cluster, const struct feed *feed);
