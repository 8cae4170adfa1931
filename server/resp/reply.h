/* Writes values in RESP2 or RESP3. A type that RESP2 lacks becomes what Redis makes of it there. */
#pragma once

#include "common/buffer.h"

enum protocol {
    RESP2,
    RESP3,
};

struct reply {
    struct buffer *out;
    enum protocol protocol;
};

#define REPLY_MAX_HEADER_SIZE sizeof(":-9223372036854775808\r\n")

/* Both write a line such as ":12\r\n" and return its end. */
char *reply_put_any_header(char *at, char type, int64_t number);

static inline char *reply_put_header(char *at, char type, int64_t number)
{
    if (number < 0 || number > 999)
        return reply_put_any_header(at, type, number);
    unsigned small = (unsigned)number;
    *at++ = type;
    if (small > 99)
        *at++ = (char)('0' + small / 100);
    if (small > 9)
        *at++ = (char)('0' + small / 10 % 10);
    *at++ = (char)('0' + small % 10);
    return mempcpy(at, "\r\n", 2);
}

static inline void reply_header(struct buffer *out, char type, int64_t number)
{
    char *end = reply_put_header(buffer_reserve(out, REPLY_MAX_HEADER_SIZE), type, number);
    out->size = (size_t)(end - out->data);
}

static inline void reply_integer(struct reply reply, int64_t number)
{
    reply_header(reply.out, ':', number);
}

static inline size_t reply_bulk_size(size_t size)
{
    size_t digits = 1;
    for (uint64_t bound = 10; size >= bound; bound *= 10)
        digits++;
    return strlen("$\r\n\r\n") + digits + size;
}

static inline char *reply_put_bulk(char *at, struct slice bytes)
{
    return mempcpy(slice_copy(reply_put_header(at, '$', (int64_t)bytes.size), bytes), "\r\n", 2);
}

static inline void reply_bulk(struct reply reply, struct slice bytes)
{
    char *at = buffer_reserve(reply.out, REPLY_MAX_HEADER_SIZE + bytes.size + 2);
    reply.out->size = (size_t)(reply_put_bulk(at, bytes) - reply.out->data);
}

static inline void reply_push(struct reply reply, size_t count)
{
    reply_header(reply.out, reply.protocol == RESP3 ? '>' : '*', (int64_t)count);
}

void reply_string(struct reply reply, const char *string);

/* A number as a bulk string. */
void reply_decimal(struct reply reply, uint64_t number);

void reply_double(struct reply reply, double number);

/* A simple string, which must be our own text. */
void reply_status(struct reply reply, const char *status);
void reply_status_slice(struct reply reply, struct slice status);

/* The text begins with the error's code, such as "ERR". Whatever would break the line or steer a
 * terminal becomes a space. */
void reply_error(struct reply reply, const char *format, ...) PRINTF_LIKE(2);

/* Text for people: a verbatim string in RESP3. */
void reply_text(struct reply reply, struct slice text);

void reply_null(struct reply reply);
void reply_null_array(struct reply reply);

/* Each is followed by `count` values; a map by that many pairs. */
void reply_array(struct reply reply, size_t count);
void reply_set(struct reply reply, size_t count);
void reply_map(struct reply reply, size_t count);

/* For a head that is known only afterwards: moves the few bytes from `head_start` on back to
 * `start`.
 */
void reply_move_ahead(struct reply reply, size_t start, size_t head_start);

/* Likewise, for what `begin`, one of those three, writes. */
void reply_prepend(struct reply reply, size_t start, void (*begin)(struct reply, size_t),
                   size_t count);

/* Takes the next bulk string or double off the front of one of our own replies, passing over the
 * heads of aggregates. Returns false if there is none. */
bool reply_take_string(struct slice *rest, struct slice *string);
