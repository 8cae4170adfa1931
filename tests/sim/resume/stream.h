/* A TCP connection between a subscriber and a worker. What the node sends is in flight, then
 * acknowledged if the subscriber's window has room, and then read. */
#pragma once

#include "tests/sim/resume/state.h"

struct stream *stream_new(struct sim_subscriber *subscriber, struct worker *worker);
void stream_free(struct stream *stream);

/* For the node. What is in flight when it closes is lost, and the subscriber finds that out at
 * once, unless the node was powered off. */
void stream_send(struct stream *stream, struct sent sent);
void stream_close(struct stream *stream);

/* For the subscriber. */
void stream_command(struct stream *stream, struct sim_command command);
void stream_wake_reader(struct stream *stream, uint64_t delay_us);
