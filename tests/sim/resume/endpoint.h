/* The nodes' ends of the streams: commands, fan-out and closing, with the sessions driven as
 * server/pubsub/resumable.c drives them. Each function is for all of one worker's. */
#pragma once

#include "tests/sim/resume/state.h"

extern const struct resume_callbacks endpoint_callbacks;

void endpoints_take_turn(struct worker *worker);
bool endpoints_have_subscriptions(const struct worker *worker);

/* Returns the number of subscriptions that it went to. */
uint32_t endpoints_deliver(struct worker *worker, struct publication *publication,
                           const struct batch_run *run);

/* For a loss between nodes: closes those that were subscribed by then. */
void endpoints_cut(struct worker *worker, uint64_t until_us);

/* One step of a drain. */
void endpoints_drain(struct worker *worker, size_t may_stay, bool is_overdue);

/* Their process has ended. */
void endpoints_stop(struct worker *worker);
