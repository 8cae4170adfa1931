#include "common/blob.h"

#include "common/memory.h"

struct blob *blob_from_buffer(struct buffer *buffer)
{
    struct blob *blob = memory_new(sizeof(*blob));
    atomic_init(&blob->references, 1);
    atomic_init(&blob->charges, 0);
    blob->bytes = (struct slice){memory_resize(buffer->data, buffer->size, 1), buffer->size};
    *buffer = (struct buffer){0};
    return blob;
}

struct blob *blob_copy(struct slice bytes)
{
    struct buffer copy = {0};
    buffer_append(&copy, bytes);
    return blob_from_buffer(&copy);
}

struct blob *blob_ref(struct blob *blob)
{
    atomic_fetch_add_explicit(&blob->references, 1, memory_order_relaxed);
    return blob;
}

void blob_unref(struct blob *blob)
{
    if (!blob || atomic_fetch_sub_explicit(&blob->references, 1, memory_order_acq_rel) > 1)
        return;
    free((void *)blob->bytes.data);
    free(blob);
}
