/* A piece of a replay: the missed messages of several topics, merged in the order that the holder
 * ran them. The holder remembers nothing from one chunk to the next. */
#pragma once

#include "server/pubsub/resume/holder.h"

/* Writes about `size` bytes of what a RESUME_FETCH asks for, which must have been filed, and sets
 * `next` to where the next chunk starts. Returns zero, or an enum answer_flag for why it cannot. */
unsigned chunk_write(const struct holder *holder, const struct resume_call *call, size_t size,
                     struct buffer *out, uint64_t *next);
