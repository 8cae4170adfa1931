/* Finds each session's safe position, and tells the holders every tick.
 *
 * A position is safe once TCP has had all acknowledged that the session had been sent by then, and
 * was still acknowledging resume-overlap later. */
#pragma once

#include "server/pubsub/resume/state.h"

void checkpoint_init(struct resume_session *session);
void checkpoint_fini(struct resume_session *session);

/* Returns when to call it again. */
uint64_t checkpoint_advance(struct resume *resume, uint64_t now_us);

/* For when it has caught up, or one that is always subscribing would never get further. */
void checkpoint_make_up(struct resume_session *session);
