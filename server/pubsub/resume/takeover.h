/* Which of an identity's sessions has each subscription.
 *
 * As a rule the later takes it over, and goes on from where the earlier was. But calls come late
 * from a node that was frozen or cut off, and for connections that their clients have left. So a
 * session takes only what it knew of, and one that is displaced while it looks live announces
 * itself again once the other is absent. */
#pragma once

#include "server/pubsub/resume/holder.h"

/* For a RESUME_SUBSCRIBE of any kind. */
void takeover_subscribe(const struct holder_call *context, struct held_session *session);

/* Removes the session, and what earlier ones have left that it has not asked for again. */
void takeover_quit(const struct holder_call *context, struct held_session *session);
