/* Our own batches: the replay log, the window of broadcast frames, and settling. */
#pragma once

#include "cluster/state.h"

void send_log_init(struct send_log *send_log);
void send_log_fini(struct send_log *send_log);

void send_log_append(struct cluster *cluster, struct blob *batch, void *token);

/* A member's answer to the batch that ends at `position`. */
void send_log_on_answer(struct cluster *cluster, uint64_t position, struct slice answer);

/* Broadcasts what the window allows, settles what is answered, and trims the log. */
void send_log_advance(struct cluster *cluster);

/* For how long the oldest frame that waits for this member in step has done so. */
uint64_t send_log_time_waited_us(const struct cluster *cluster, const struct progress *progress);
