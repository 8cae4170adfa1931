#include "common/memory.h"

#include <stdio.h>

#include "common/base.h"

static void *or_abort(void *memory)
{
    if (!memory) {
        fputs("fanbus: out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *memory_new(size_t size)
{
    return or_abort(malloc(MAX(size, 1)));
}

void *memory_new_zeroed(size_t count, size_t size)
{
    return or_abort(calloc(MAX(count, 1), size));
}

void *memory_resize(void *items, size_t count, size_t size)
{
    return or_abort(reallocarray(items, MAX(count, 1), size));
}

void *memory_grow(void *items, size_t *capacity, size_t needed, size_t size)
{
    if (needed <= *capacity)
        return items;
    *capacity = MAX(needed, 2 * *capacity);
    return memory_resize(items, *capacity, size);
}
