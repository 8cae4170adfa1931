/* Glob patterns over any bytes, as Redis 8 reads them:
 *
 *     ?       any one byte
 *     *       any bytes, or none
 *     \x      the byte x; a backslash that ends the pattern is itself
 *     [a-cx]  one byte from the class; [^a-cx] one that is not in it
 *
 * No pattern is invalid. A class that is never closed runs to the end of the pattern, and [] is
 * empty. A range may be written backwards and may end in any byte, so the ] of [a-] closes nothing.
 * Ranges order bytes as signed, which puts 0x80 to 0xff below 0. */
#pragma once

#include "common/buffer.h"

/* A pattern matches nothing if it has more runs of stars than this, a trailing run aside. */
#define GLOB_MAX_STARS 1000

/* Only the empty pattern matches the empty text; not even "*" does.
 *
 * Time is linear, except that a part between two stars that holds ?, [ or \ is tried at each place
 * in the text: at worst pattern.size * text.size steps. Nothing is allocated. */
bool glob_match(struct slice pattern, struct slice text);

/* The same, and adds the steps that it took to `steps`. A step is a nanosecond or two. */
bool glob_match_counting(struct slice pattern, struct slice text, size_t *steps);

/* Appends a simpler pattern that matches at least what `pattern` does. In it ? and * are wildcards
 * and every other byte is itself. It has at most `max_stars` stars (1 or more), none adjacent. */
void glob_outline(struct buffer *outline, struct slice pattern, size_t max_stars);
