/* The places that settings come from. Each offers what it finds to `choices`, and fails like it. */
#pragma once

#include "server/settings/choices.h"
#include "server/settings/settings.h"

/* Stops at --help or --version. */
int source_read_flags(struct choices *choices, char *const *argv, enum settings_action *action);

int source_read_variables(struct choices *choices, char *const *environment);

/* Reads the file that the setting "config" names, if any. */
int source_read_yaml(struct choices *choices);
