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

/* A line such as ":12\r\n". */
void reply_long_header(struct buffer *out, char type, int64_t number);

static inline void reply_header(struct buffer *out, char type, int64_t number)
{
    if (number >= 0 && number < 10)
        memcpy(buffer_extend(out, 4), (char[]){type, (char)('0' + number), '\r', '\n'}, 4);
    else
        reply_long_header(out, type, number);
}

static inline void reply_integer(struct reply reply, int64_t number)
{
    reply_header(reply.out, ':', number);
}

static inline void reply_bulk(struct reply reply, struct slice bytes)
{
    reply_header(reply.out, '$', (int64_t)bytes.size);
    buffer_append(reply.out, bytes);
    buffer_append(reply.out, SLICE("\r\n"));
}

void reply_string(struct reply reply, const char *string);

/* A number as a bulk string. */
void reply_decimal(struct reply reply, uint64_t number);

/* A simple string, which must be our own text. */
void reply_status(struct reply reply, const char *status);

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
void reply_push(struct reply reply, size_t count);
