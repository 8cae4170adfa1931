#include "common/quote.h"

#include <stdio.h>

struct quoted quote(struct slice bytes)
{
    struct quoted quoted = {"\""};
    char *out = quoted.text + 1;
    const char *last_start = quoted.text + sizeof(quoted.text) - sizeof("\\xff\"...");

    size_t i = 0;
    for (; i < bytes.size && out <= last_start; i++) {
        unsigned char byte = (unsigned char)bytes.data[i];
        if (byte < ' ' || byte > '~') {
            out += snprintf(out, sizeof("\\xff"), "\\x%02x", byte);
            continue;
        }
        if (byte == '"' || byte == '\\')
            *out++ = '\\';
        *out++ = (char)byte;
    }
    snprintf(out, sizeof("\"..."), "\"%s", i < bytes.size ? "..." : "");
    return quoted;
}
