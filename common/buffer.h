/* Bytes that grow at the end. A zeroed buffer is empty and holds no memory. */
#pragma once

#include "common/base.h"
#include "common/slice.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

/* Frees the memory and leaves the buffer empty and usable. */
void buffer_fini(struct buffer *buffer);

/* Gives back the room beyond the contents, which may move. */
void buffer_trim(struct buffer *buffer);

void buffer_grow(struct buffer *buffer, size_t room);

/* Returns the end of the contents, with `room` bytes free behind it. The contents may move. */
static inline char *buffer_reserve(struct buffer *buffer, size_t room)
{
    if (!buffer->data || buffer->capacity - buffer->size < room)
        buffer_grow(buffer, room);
    return buffer->data + buffer->size;
}

/* Adds `size` bytes for the caller to fill, and returns them. */
static inline char *buffer_extend(struct buffer *buffer, size_t size)
{
    char *added = buffer_reserve(buffer, size);
    buffer->size += size;
    return added;
}

static inline void buffer_append(struct buffer *buffer, struct slice bytes)
{
    if (bytes.size > 0)
        memcpy(buffer_extend(buffer, bytes.size), bytes.data, bytes.size);
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data ? buffer->data : "", buffer->size};
}
