#include "server/resp/reply.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "server/resp/number.h"

#define MAX_ERROR_SIZE 512
#define MAX_MOVED_SIZE 128

char *reply_put_any_header(char *at, char type, int64_t number)
{
    uint64_t magnitude = number < 0 ? -(uint64_t)number : (uint64_t)number;
    *at++ = type;
    if (number < 0)
        *at++ = '-';
    char *end = at + 1;
    for (uint64_t rest = magnitude; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > at; magnitude /= 10)
        *--digit = (char)('0' + magnitude % 10);
    return mempcpy(end, "\r\n", 2);
}

void reply_string(struct reply reply, const char *string)
{
    reply_bulk(reply, slice_of(string));
}

void reply_decimal(struct reply reply, uint64_t number)
{
    char digits[sizeof("18446744073709551615")];
    snprintf(digits, sizeof(digits), "%" PRIu64, number);
    reply_string(reply, digits);
}

static void write_line(struct reply reply, char type, struct slice text)
{
    *buffer_extend(reply.out, 1) = type;
    buffer_append(reply.out, text);
    buffer_append(reply.out, SLICE("\r\n"));
}

void reply_double(struct reply reply, double number)
{
    struct double_text text;
    if (reply.protocol == RESP3)
        write_line(reply, ',', number_format(number, &text));
    else
        reply_bulk(reply, number_format(number, &text));
}

void reply_status(struct reply reply, const char *status)
{
    reply_status_slice(reply, slice_of(status));
}

void reply_status_slice(struct reply reply, struct slice status)
{
    write_line(reply, '+', status);
}

void reply_error(struct reply reply, const char *format, ...)
{
    char text[MAX_ERROR_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    for (char *at = text; *at; at++)
        if (*at == '\r' || *at == '\n' || *at == '\x1b')
            *at = ' ';
    write_line(reply, '-', slice_of(text));
}

void reply_text(struct reply reply, struct slice text)
{
    if (reply.protocol == RESP2) {
        reply_bulk(reply, text);
        return;
    }
    reply_header(reply.out, '=', (int64_t)(strlen("txt:") + text.size));
    buffer_append(reply.out, SLICE("txt:"));
    buffer_append(reply.out, text);
    buffer_append(reply.out, SLICE("\r\n"));
}

void reply_null(struct reply reply)
{
    buffer_append(reply.out, slice_of(reply.protocol == RESP3 ? "_\r\n" : "$-1\r\n"));
}

void reply_null_array(struct reply reply)
{
    buffer_append(reply.out, slice_of(reply.protocol == RESP3 ? "_\r\n" : "*-1\r\n"));
}

void reply_array(struct reply reply, size_t count)
{
    reply_header(reply.out, '*', (int64_t)count);
}

static void reply_aggregate(struct reply reply, char type, size_t count, size_t resp2_count)
{
    if (reply.protocol == RESP3)
        reply_header(reply.out, type, (int64_t)count);
    else
        reply_array(reply, resp2_count);
}

void reply_set(struct reply reply, size_t count)
{
    reply_aggregate(reply, '~', count, count);
}

void reply_map(struct reply reply, size_t count)
{
    reply_aggregate(reply, '%', count, 2 * count);
}

void reply_move_ahead(struct reply reply, size_t start, size_t head_start)
{
    char head[MAX_MOVED_SIZE], *bytes = reply.out->data;
    size_t size = reply.out->size - head_start;
    CHECK(size <= sizeof(head));
    memcpy(head, bytes + head_start, size);
    memmove(bytes + start + size, bytes + start, head_start - start);
    memcpy(bytes + start, head, size);
}

void reply_prepend(struct reply reply, size_t start, void (*begin)(struct reply, size_t),
                   size_t count)
{
    size_t head_start = reply.out->size;
    begin(reply, count);
    reply_move_ahead(reply, start, head_start);
}

bool reply_take_string(struct slice *rest, struct slice *string)
{
    for (const char *end; (end = memmem(rest->data, rest->size, "\r\n", 2)) && end > rest->data;) {
        char type = slice_take(rest, 1).data[0];
        uint64_t size;
        *string = slice_take(rest, (size_t)(end - rest->data));
        slice_take(rest, 2);
        if (type == ',')
            return true;
        if (type == '$' && slice_to_unsigned(*string, &size) == 0 && size < rest->size) {
            *string = slice_take(rest, size);
            slice_take(rest, MIN(rest->size, 2));
            return true;
        }
    }
    return false;
}
