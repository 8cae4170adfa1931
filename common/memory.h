/* Allocation that aborts instead of failing. Release everything here with free(). */
#pragma once

#include <stddef.h>
#include <stdlib.h>

/* Uninitialised. */
void *memory_new(size_t size) __attribute__((malloc, returns_nonnull));

void *memory_new_zeroed(size_t count, size_t size) __attribute__((malloc, returns_nonnull));

/* Like reallocarray(). */
void *memory_resize(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

/* Returns `items`, moved if need be, with room for `needed` of them; the capacity at least doubles
 * when it grows. */
void *memory_grow(void *items, size_t *capacity, size_t needed, size_t size);

#define NEW(type) ((type *)memory_new_zeroed(1, sizeof(type)))
