/* What a message carries so that its delivery can be checked, and the numbers in names. */
#pragma once

#include "common/buffer.h"

#define STAMP_DIGITS 8
#define STAMP_NUMBERS 100000000 /* that so many digits can tell apart */
#define STAMP_MIN_PAYLOAD_SIZE 32
#define STAMP_MAX_PUBLISHERS 1024

/* The start of every payload. */
struct stamp {
    uint64_t serial;  /* from the top: publisher, group of subscribers, position */
    uint64_t channel; /* the digits in the channel's name */
    uint64_t time_ns;
};

#define STAMP_PUBLISHER_SHIFT 54
#define STAMP_GROUP_SHIFT 38

static inline uint64_t stamp_first_serial(size_t publisher, size_t group)
{
    return (uint64_t)publisher << STAMP_PUBLISHER_SHIFT | (uint64_t)group << STAMP_GROUP_SHIFT;
}

/* Writes the last STAMP_DIGITS digits of `number`. All names of a form have one size, and so have
 * all deliveries. */
static inline void stamp_digits(void *out, uint64_t number)
{
    for (size_t i = STAMP_DIGITS; i-- > 0; number /= 10)
        ((char *)out)[i] = (char)('0' + number % 10);
}

/* Puts `form` in `name`, with the digits of `number` for each '#', and returns it. */
static inline struct slice stamp_name(struct buffer *name, const char *form, uint64_t number)
{
    name->size = 0;
    for (; *form; form++) {
        if (*form == '#')
            stamp_digits(buffer_extend(name, STAMP_DIGITS), number);
        else
            *buffer_extend(name, 1) = *form;
    }
    return buffer_slice(name);
}
