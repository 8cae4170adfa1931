/* Splits an inline command into words, with Redis's quoting. In "double quotes", \n, \r, \t, \b, \a
 * and \xHH are escapes and a backslash makes any other byte itself. In 'single quotes' only \' is
 * one. A quote may open in the middle of a word, and its closing must end the word. */
#pragma once

#include "common/slice.h"

/* Takes the next word off `line`, writes it to `out`, which has room for the whole line, and points
 * `word` there. Returns 1, 0 if no word is left, or -EINVAL for a quote that is wrongly closed. */
int words_next(struct slice *line, char *out, struct slice *word);
