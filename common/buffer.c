#include "common/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/memory.h"

#define FIRST_CAPACITY 64

void buffer_fini(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_trim(struct buffer *buffer)
{
    if (buffer->capacity == buffer->size)
        return;
    buffer->data = memory_resize(buffer->data, buffer->size, 1);
    buffer->capacity = buffer->size;
}

void buffer_grow(struct buffer *buffer, size_t room)
{
    size_t needed = MAX(buffer->size + room, FIRST_CAPACITY);
    buffer->data = memory_grow(buffer->data, &buffer->capacity, needed, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    char *text = NULL;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    CHECK(size >= 0);
    buffer_append(buffer, (struct slice){text, (size_t)size});
    free(text);
}
