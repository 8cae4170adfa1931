/* The names that a client gives itself and its library. */
#pragma once

#include "server/commands/command.h"

/* Both reply with an error and return false if it cannot be one. `subject` begins the error. */
bool label_check(const struct invocation *invocation, struct slice subject, struct slice label);
bool label_check_name(const struct invocation *invocation, struct slice name);

/* An empty label unsets it. */
void label_set(char **field, struct slice label);
