/* Glob matching done the plain way, to check the real matcher against: each element of the pattern
 * becomes a set of bytes, and a table says which beginnings of the text the pattern so far matches.
 * It knows nothing of GLOB_MAX_STARS. */
#pragma once

#include "common/base.h"
#include "common/memory.h"
#include "common/slice.h"

struct byte_set {
    bool has[256];
};

/* Reads the class whose '[' is just before `at`, and returns where the next element begins. */
static inline size_t reference_class(struct slice pattern, size_t at, struct byte_set *set)
{
    const int8_t *bytes = (const int8_t *)pattern.data;
    bool negated = at < pattern.size && bytes[at] == '^';
    memset(set, negated, sizeof(*set));
    for (at += negated; at < pattern.size && bytes[at] != ']'; at++) {
        size_t from = at;
        if (bytes[at] == '\\' && at + 1 < pattern.size)
            from = ++at;
        else if (at + 2 < pattern.size && bytes[at + 1] == '-')
            at += 2;
        for (int byte = MIN(bytes[from], bytes[at]); byte <= MAX(bytes[from], bytes[at]); byte++)
            set->has[(uint8_t)byte] = !negated;
    }
    return at + 1;
}

static inline size_t reference_element(struct slice pattern, size_t at, struct byte_set *set)
{
    if (pattern.data[at] == '[')
        return reference_class(pattern, at + 1, set);
    memset(set, pattern.data[at] == '?', sizeof(*set));
    if (pattern.data[at] == '\\' && at + 1 < pattern.size)
        at++;
    set->has[(uint8_t)pattern.data[at]] = true;
    return at + 1;
}

static inline bool reference_match(struct slice pattern, struct slice text)
{
    if (text.size == 0)
        return pattern.size == 0;

    bool *matches_first = memory_new_zeroed(text.size + 1, sizeof(bool));
    matches_first[0] = true;
    for (size_t at = 0; at < pattern.size;) {
        if (pattern.data[at] == '*') {
            for (size_t size = 1; size <= text.size; size++)
                matches_first[size] |= matches_first[size - 1];
            at++;
            continue;
        }
        struct byte_set set;
        at = reference_element(pattern, at, &set);
        for (size_t size = text.size; size > 0; size--)
            matches_first[size] = matches_first[size - 1] && set.has[(uint8_t)text.data[size - 1]];
        matches_first[0] = false;
    }
    bool matches = matches_first[text.size];
    free(matches_first);
    return matches;
}
