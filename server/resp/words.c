#include "server/resp/words.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

static char take_byte(struct slice *line)
{
    return slice_take(line, 1).data[0];
}

static bool is_at_space(struct slice line)
{
    return line.size > 0 && isspace((unsigned char)line.data[0]);
}

/* The backslash has been taken, and a byte follows it. */
static char take_escape(struct slice *line)
{
    static const char letters[] = "nrtba";
    static const char meanings[] = "\n\r\t\b\a";
    char letter = take_byte(line);
    if (letter == 'x' && line->size >= 2 && isxdigit((unsigned char)line->data[0]) &&
        isxdigit((unsigned char)line->data[1])) {
        struct slice digits = slice_take(line, 2);
        return (char)strtol((char[]){digits.data[0], digits.data[1], '\0'}, NULL, 16);
    }
    const char *known = memchr(letters, letter, sizeof(letters) - 1);
    if (known)
        return meanings[known - letters];
    return letter;
}

/* The opening quote has been taken. Returns the end of what it wrote, or NULL. */
static char *take_quoted(struct slice *line, char quote, char *out)
{
    while (line->size > 0) {
        char byte = take_byte(line);
        if (byte == quote)
            return line->size == 0 || is_at_space(*line) ? out : NULL;
        if (byte == '\\' && line->size > 0 && (quote == '"' || line->data[0] == quote))
            byte = take_escape(line);
        *out++ = byte;
    }
    return NULL;
}

int words_next(struct slice *line, char *out, struct slice *word)
{
    while (is_at_space(*line))
        take_byte(line);
    if (line->size == 0)
        return 0;

    char *end = out;
    while (line->size > 0 && !is_at_space(*line)) {
        char byte = take_byte(line);
        if (byte != '"' && byte != '\'')
            *end++ = byte;
        else if (!(end = take_quoted(line, byte, end)))
            return -EINVAL;
    }
    *word = (struct slice){out, (size_t)(end - out)};
    return 1;
}
