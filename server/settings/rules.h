/* All that ties one setting to another. */
#pragma once

#include "server/settings/choices.h"
#include "server/settings/settings.h"

/* Fills in the fields that follow from others, then checks that they agree. Fails like `choices`.
 */
int rules_apply(struct settings *settings, struct choices *choices);
