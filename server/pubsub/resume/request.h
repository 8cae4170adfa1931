/* Takes a session's new topics from the command to the last replayed message, with a call in each
 * round: look them up, subscribe, and fetch from the chosen holder as fast as the client reads. */
#pragma once

#include "server/pubsub/resume/state.h"

/* Accepts NULL. */
void request_free(struct resume_request *request);

/* Whether its next call is due. */
bool request_is_ready(const struct resume_session *session, uint64_t now_us);

/* Whether all that remains is to fetch. Accepts NULL. */
bool request_is_replaying(const struct resume_request *request);

/* Tells the holders that the client has read its replay up to there, unless that is NULL. */
void request_tell_read(const struct resume_session *session, struct position *read);

void request_call(struct resume_session *session, uint64_t now_us);

/* Each answer to that call is added, and stays valid until request_on_answers(), which may free the
 * request. */
void request_add_answer(struct resume_request *request, const struct resume_answer *answer);
void request_on_answers(struct resume_session *session, uint64_t now_us);

/* These two accept a session that has none. */
void request_on_loss(struct resume_session *session);
void request_on_skip(struct resume_session *session, const struct source *skipper);
