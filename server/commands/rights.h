/* Holds commands, and what clients already have, against their users' rights. */
#pragma once

#include "server/commands/command.h"

/* user_may(), or for a pattern user_may_match(). */
bool rights_allow(const struct user *user, enum right right, enum topic_kind kind,
                  struct slice name);

bool rights_allow_each_name(const struct invocation *invocation, const struct user *user);

/* Whether the user may run the command, over all of its names. */
static inline bool rights_allow_command(const struct invocation *invocation,
                                        const struct user *user)
{
    enum right right = invocation->command->right;
    return user->has_whole[right] ||
           (right < RIGHT_ADMIN && rights_allow_each_name(invocation, user));
}

/* Replies with NOPERM. */
void rights_refuse(const struct invocation *invocation);

/* Whether the client could keep its subscriptions as `user`. */
bool rights_allow_subscriptions(const struct client *client, const struct user *user);

/* Moves a worker's clients over to the node's new users. Disconnects those whose user is gone, has
 * another password, or may no longer have what they are listening to. */
void rights_review_clients(struct client_set *clients);
