/* A command's words as the slow log keeps them: cut as Redis cuts them, and without passwords. The
 * encoding crosses the bus. */
#pragma once

#include "server/commands/command.h"

#define EXCERPT_MAX_WORD_SIZE 128

void excerpt_encode(const struct invocation *invocation, struct buffer *out);

/* Replies with an array. Without `shows_data`, all but the command and its channels and keys is
 * redacted. */
void excerpt_reply(struct reply reply, struct slice excerpt, bool shows_data);
