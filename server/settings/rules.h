/* All that ties one setting to another. */
#pragma once

#include "server/settings/choices.h"
#include "server/settings/settings.h"

/* Scripts aside, since they reach nothing that the other rights do not. */
bool rules_has_every_right(const struct user *user);

/* Whether a bus with no secret would give a stranger more than the client ports do. */
bool rules_need_cluster_secret(const struct settings *settings);

/* Fills in the fields that follow from others, then checks that they agree. Fails like `choices`.
 */
int rules_apply(struct settings *settings, struct choices *choices, size_t memory_share);
