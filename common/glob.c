#include "common/glob.h"

/* A stretch of a pattern that holds no star, and so matches a fixed number of bytes. */
struct segment {
    struct slice source;
    size_t width;
    bool is_literal;
};

static char take_byte(struct slice *bytes)
{
    return slice_take(bytes, 1).data[0];
}

static bool take_if(struct slice *bytes, char expected)
{
    bool found = bytes->size > 0 && bytes->data[0] == expected;
    if (found)
        slice_take(bytes, 1);
    return found;
}

static bool take_stars(struct slice *pattern)
{
    bool found = false;
    while (take_if(pattern, '*'))
        found = true;
    return found;
}

static bool is_between(int8_t byte, int8_t one_end, int8_t other_end)
{
    return byte >= MIN(one_end, other_end) && byte <= MAX(one_end, other_end);
}

/* Removes what follows a '[', and tells whether that class admits `byte`. */
static bool take_class(struct slice *pattern, char byte)
{
    bool negated = take_if(pattern, '^');
    bool listed = false;
    while (pattern->size > 0 && !take_if(pattern, ']')) {
        char first = take_byte(pattern);
        if (first == '\\' && pattern->size > 0)
            listed |= take_byte(pattern) == byte;
        else if (pattern->size >= 2 && take_if(pattern, '-'))
            listed |= is_between((int8_t)byte, (int8_t)first, (int8_t)take_byte(pattern));
        else
            listed |= first == byte;
    }
    return listed != negated;
}

/* Removes the part of the pattern that stands for one byte, and tells whether it admits `byte`. */
static inline bool take_element(struct slice *pattern, char byte)
{
    char first = take_byte(pattern);
    if (first == '[')
        return take_class(pattern, byte);
    if (first == '\\' && pattern->size > 0)
        return take_byte(pattern) == byte;
    return first == '?' || first == byte;
}

static bool is_plain(char byte)
{
    return byte != '*' && byte != '?' && byte != '[' && byte != '\\';
}

static struct segment take_segment(struct slice *pattern)
{
    size_t plain = 0;
    while (plain < pattern->size && is_plain(pattern->data[plain]))
        plain++;
    struct segment segment = {slice_take(pattern, plain), plain, .is_literal = true};
    for (; pattern->size > 0 && pattern->data[0] != '*'; segment.width++) {
        take_element(pattern, '\0');
        segment.is_literal = false;
    }
    segment.source.size = (size_t)(pattern->data - segment.source.data);
    return segment;
}

/* `text` has at least the segment's width. */
static bool segment_fits(const struct segment *segment, const char *text, size_t *steps)
{
    if (segment->is_literal)
        return memcmp(segment->source.data, text, segment->width) == 0;
    bool fits = true;
    struct slice rest = segment->source;
    for (; fits && rest.size > 0; text++)
        fits = take_element(&rest, *text);
    *steps += segment->source.size - rest.size;
    return fits;
}

static const char *segment_find(const struct segment *segment, struct slice text, size_t *steps)
{
    if (segment->is_literal)
        return memmem(text.data, text.size, segment->source.data, segment->width);
    for (size_t i = 0; i + segment->width <= text.size; i++)
        if (segment_fits(segment, text.data + i, steps))
            return text.data + i;
    return NULL;
}

bool glob_match(struct slice pattern, struct slice text)
{
    return glob_match_counting(pattern, text, &(size_t){0});
}

bool glob_match_counting(struct slice pattern, struct slice text, size_t *steps)
{
    *steps += pattern.size;
    if (pattern.size == 0 || text.size == 0)
        return pattern.size == text.size;

    struct segment segment = take_segment(&pattern);
    if (segment.width > text.size || !segment_fits(&segment, text.data, steps))
        return false;
    slice_take(&text, segment.width);

    for (size_t stars = 1; take_stars(&pattern); stars++) {
        if (pattern.size == 0)
            return true;
        segment = take_segment(&pattern);
        if (stars > GLOB_MAX_STARS || segment.width > text.size)
            return false;
        if (pattern.size == 0)
            return segment_fits(&segment, text.data + text.size - segment.width, steps);

        /* The earliest place leaves the most text for the rest, so no other is ever tried. */
        const char *place = segment_find(&segment, text, steps);
        if (!place)
            return false;
        slice_take(&text, (size_t)(place - text.data) + segment.width);
    }
    return text.size == 0;
}

static char take_outline_byte(struct slice *pattern)
{
    if (take_stars(pattern))
        return '*';
    bool is_class = pattern->data[0] == '[';
    take_element(pattern, '\0');
    char last = pattern->data[-1];
    if (is_class || last == '*')
        return '?';
    return last;
}

void glob_outline(struct buffer *outline, struct slice pattern, size_t max_stars)
{
    for (size_t stars = 0; pattern.size > 0 && stars < max_stars;) {
        char byte = take_outline_byte(&pattern);
        *buffer_extend(outline, 1) = byte;
        stars += byte == '*';
    }
}
