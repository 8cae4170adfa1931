/* Where a replay meets the live messages. Those wait until the replay is over, and then must be
 * exactly the ones that it did not have, even on a worker that is behind the holder. */
#pragma once

#include "server/pubsub/resume/state.h"

void filter_init(struct resume_session *session);
void filter_fini(struct resume_session *session);

/* A request is done: sends what waited for it, and from now on drops what it has replayed. */
void filter_add(struct resume_session *session, const struct resume_request *request,
                uint64_t now_us);

/* Lifts the filters that the worker has got past. */
void filter_on_tick(struct resume_session *session, uint64_t now_us);

/* Cuts the session if the source's batches no longer follow on from its replay. */
void filter_on_skip(struct resume_session *session, const struct source *skipper);
