/* The places that settings come from. Each offers what it finds to `choices`, and fails like it. */
#pragma once

#include "server/settings/choices.h"
#include "server/settings/settings.h"

/* Stops at --help or --version. */
int source_read_flags(struct choices *choices, char *const *argv, enum settings_action *action);

int source_read_variables(struct choices *choices, char *const *environment);

/* Overwrites the values of secrets in place. */
void source_wipe_secrets(const struct setting_table *table, char **argv, char **environment);

/* Reads the file that the setting "config" names, if any. No other source has users, so they go
 * straight to `users`. */
int source_read_yaml(struct choices *choices, struct users *users);
