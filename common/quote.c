#include "common/quote.h"

#include <stdio.h>

#define MAX_ESCAPE_SIZE sizeof("\\xff")

/* Returns the end of what it wrote. */
static char *escape(char *out, unsigned char byte)
{
    if (byte < ' ' || byte > '~')
        return out + snprintf(out, MAX_ESCAPE_SIZE, "\\x%02x", byte);
    if (byte == '"' || byte == '\\')
        *out++ = '\\';
    *out++ = (char)byte;
    return out;
}

struct quoted quote(struct slice bytes)
{
    struct quoted quoted = {"\""};
    char *out = quoted.text + 1;
    const char *last_start = quoted.text + sizeof(quoted.text) - sizeof("\\xff\"...");

    size_t i = 0;
    for (; i < bytes.size && out <= last_start; i++)
        out = escape(out, (unsigned char)bytes.data[i]);
    snprintf(out, sizeof("\"..."), "\"%s", i < bytes.size ? "..." : "");
    return quoted;
}

void quote_whole(struct slice bytes, struct buffer *out)
{
    buffer_append(out, SLICE("\""));
    for (size_t i = 0; i < bytes.size; i++) {
        char *at = buffer_reserve(out, MAX_ESCAPE_SIZE);
        out->size += (size_t)(escape(at, (unsigned char)bytes.data[i]) - at);
    }
    buffer_append(out, SLICE("\""));
}
