/* Numbers with fractions, as Redis reads and writes them. */
#pragma once

#include <float.h>

#include "common/slice.h"

struct double_text {
    char bytes[32];
};

struct long_double_text {
    char bytes[LDBL_MAX_10_EXP + 32];
};

/* Both refuse NaN, spaces, and what overflows or underflows, but take "inf". */
bool number_parse(struct slice text, double *value);
bool number_parse_long(struct slice text, long double *value);

/* For the end of a range of scores, which may also be empty, have leading spaces or overflow. */
bool number_parse_bound(struct slice text, double *value);

/* The result lies in `text`, which has as much room as a double_text. */
struct slice number_format_integer(int64_t value, char *text);

/* The fewest digits that read back as `value`, which is not NaN. The result lies in `text`. */
struct slice number_format(double value, struct double_text *text);

/* With up to 17 decimals and no exponent. It must be finite. */
struct slice number_format_long(long double value, struct long_double_text *text);
