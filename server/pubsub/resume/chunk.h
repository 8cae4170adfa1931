/* A piece of a replay: the missed messages of several topics, merged in the order that the holder
 * ran them. The holder remembers nothing from one chunk to the next. */
#pragma once

#include "server/pubsub/resume/holder.h"

/* Writes about `size` bytes of what a RESUME_FETCH asks for, which must have been filed, and fills
 * in the rest of the answer. The caller holds a reference to its position. */
void chunk_write(const struct holder *holder, const struct resume_call *call, size_t size,
                 struct buffer *out, struct resume_answer *chunk);
