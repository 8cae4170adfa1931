/* Keeps what each subscriber may expect: which messages it is owed, which may no longer be
 * repeated, and which nodes have to hold them. It goes by commands, acknowledgements and history.h,
 * and knows of the calls between nodes only when a look-up is among them. */
#pragma once

#include "tests/sim/resume/state.h"

/* What clocks and timers may add. */
#define SLACK_US (20 * MILLISECOND_US)

/* How far behind a subscriber's reading its resume may start: the overlap, and four ticks. */
uint64_t claims_repeats_us(const struct sim *sim);

/* A round is a batch of a worker's calls. `answered_by` is a set of processes. */
void claims_on_round(struct worker *worker, struct slice records);
void claims_on_settled(struct worker *worker, struct stamp stamp, uint64_t answered_by);

/* The subscriber has sent a command that gives these topics up. */
void claims_on_waiver(struct sim_subscriber *subscriber, unsigned topics);

void claims_on_subscribe(struct stream *stream, unsigned topics);
void claims_on_recorded(struct stream *stream);
void claims_on_caught_up(struct stream *stream);
/* The round has settled that told of an unsubscribe, a QUIT or a hand-over. */
void claims_on_told(struct stream *stream);

/* Those of the topics on which its subscriber is owed messages. */
unsigned claims_recorded(const struct stream *stream, unsigned among);

/* The stream starts afresh, so what was published until now is no longer owed. */
void claims_forfeit(struct stream *stream, unsigned topics);
