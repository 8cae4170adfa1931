/* A view of bytes that someone else owns. It may hold NULs and is not terminated. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t size;
};

#define SLICE(literal) ((struct slice){"" literal, sizeof(literal) - 1})

static inline struct slice slice_of(const char *string)
{
    return (struct slice){string, strlen(string)};
}

/* Names and the heads of messages are mostly short, and then a call to the C library costs more
 * than the work. Blocks of a fixed size cover them; the last may overlap the one before. */
#define SLICE_SHORT_SIZE ((size_t)32)
#define SLICE_COMPARED_BLOCK ((size_t)8)
#define SLICE_COPIED_BLOCK (SLICE_SHORT_SIZE / 2)

static inline bool slice_equal(struct slice a, struct slice b)
{
    if (a.size != b.size)
        return false;
    if (a.size < SLICE_COMPARED_BLOCK || a.size > SLICE_SHORT_SIZE)
        return a.size == 0 || memcmp(a.data, b.data, a.size) == 0;
    size_t last = a.size - SLICE_COMPARED_BLOCK;
    for (size_t at = 0; at < last; at += SLICE_COMPARED_BLOCK)
        if (memcmp(a.data + at, b.data + at, SLICE_COMPARED_BLOCK) != 0)
            return false;
    return memcmp(a.data + last, b.data + last, SLICE_COMPARED_BLOCK) == 0;
}

/* Negative, zero or positive as `a` comes before `b`, is equal to it, or comes after. */
static inline int slice_compare(struct slice a, struct slice b)
{
    size_t shared = a.size < b.size ? a.size : b.size;
    uint64_t starts[2];
    if (shared >= sizeof(*starts)) {
        memcpy(&starts[0], a.data, sizeof(*starts));
        memcpy(&starts[1], b.data, sizeof(*starts));
        if (starts[0] != starts[1])
            return be64toh(starts[0]) < be64toh(starts[1]) ? -1 : 1;
    }
    int order = shared > 0 ? memcmp(a.data, b.data, shared) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

/* Returns the end of the copy. */
static inline char *slice_copy(char *to, struct slice bytes)
{
    if (bytes.size >= SLICE_COPIED_BLOCK && bytes.size <= SLICE_SHORT_SIZE) {
        size_t last = bytes.size - SLICE_COPIED_BLOCK;
        memcpy(to, bytes.data, SLICE_COPIED_BLOCK);
        memcpy(to + last, bytes.data + last, SLICE_COPIED_BLOCK);
    } else if (bytes.size > 0) {
        memcpy(to, bytes.data, bytes.size);
    }
    return to + bytes.size;
}

/* Removes the first `size` bytes, which must be there, and returns them. */
static inline struct slice slice_take(struct slice *slice, size_t size)
{
    struct slice front = {slice->data, size};
    slice->data += size;
    slice->size -= size;
    return front;
}

/* Whether `slice` is `word` in any ASCII letter case. */
static inline bool slice_is_word(struct slice slice, const char *word)
{
    size_t i = 0;
    for (; word[i] != '\0'; i++) {
        int lower = word[i] | 0x20;
        int case_bit = lower >= 'a' && lower <= 'z' ? 0x20 : 0;
        if (i == slice.size || (slice.data[i] | case_bit) != (word[i] | case_bit))
            return false;
    }
    return i == slice.size;
}

/* Reads a whole decimal integer in its one plain spelling: no '+', spaces or leading zeros.
 * Returns -EINVAL otherwise. */
int slice_to_integer(struct slice slice, int64_t *value);

/* Reads decimal digits and nothing else, or returns -EINVAL. */
int slice_to_unsigned(struct slice slice, uint64_t *value);

/* A terminated copy, to be freed by the caller. */
char *slice_to_string(struct slice slice);
