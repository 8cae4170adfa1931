/* Asserts what resuming promises of the messages that subscribers read: no gap, no needless repeat,
 * and each source's order. It never looks inside server/pubsub/resume/. */
#pragma once

#include "tests/sim/resume/state.h"

void deliveries_init(struct stream *stream);
void deliveries_on_read(struct stream *stream, const struct sent *sent);

/* Whether a subscriber that has caught up lacks a message, which has yet to come or to be accounted
 * for. The cluster settled `waited_us` ago. */
bool deliveries_are_awaited(const struct sim_subscriber *subscriber, uint64_t waited_us);
