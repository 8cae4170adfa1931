/* Asserts that every resume ends as the claims call for: one that starts afresh has a reason and
 * says so, and nothing is replayed that was given up. It never looks inside server/pubsub/resume/.
 */
#pragma once

#include "tests/sim/resume/subscribers.h"
#include "tests/sim/world.h"

struct stream;

void outcomes_on_log(struct process *process, const char *line);
void outcomes_on_replay(const struct stream *stream, enum sim_topic topic,
                        const struct publication *publication);
void outcomes_on_afresh(struct stream *stream, enum sim_topic topic);
