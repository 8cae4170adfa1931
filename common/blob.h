/* Immutable bytes, shared by reference count between any threads. */
#pragma once

#include <stdatomic.h>

#include "common/buffer.h"

struct blob {
    atomic_size_t references;
    struct slice bytes;
    atomic_uint charges; /* for holders that count its memory, of whom only the first should */
};

/* Takes over the buffer's memory, trimmed to its contents, and leaves the buffer empty.
 * The caller holds the one reference. */
struct blob *blob_from_buffer(struct buffer *buffer);

struct blob *blob_copy(struct slice bytes);

struct blob *blob_ref(struct blob *blob);

/* Accepts NULL. */
void blob_unref(struct blob *blob);
