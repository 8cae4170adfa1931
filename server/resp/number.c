#include "server/resp/number.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "server/resp/reply.h"

#define MAX_TEXT_SIZE (5 * KIB)
#define LARGEST_PLAIN_INTEGER 0x1p62

struct reading {
    long double value;
    bool is_whole; /* the text is a number and nothing else */
    bool is_out_of_range;
};

static struct reading read_number(struct slice text, bool is_long)
{
    char terminated[MAX_TEXT_SIZE], *end;
    int64_t integer;
    if (slice_to_integer(text, &integer) == 0)
        return (struct reading){is_long ? (long double)integer : (double)integer, true, false};
    if (text.size >= sizeof(terminated))
        return (struct reading){0};
    *slice_copy(terminated, text) = '\0';
    errno = 0;
    long double value = is_long ? strtold(terminated, &end) : strtod(terminated, &end);
    return (struct reading){value, end == terminated + text.size && !isnan(value),
                            errno == ERANGE && (isinf(value) || value == 0)};
}

static bool is_strict(struct slice text, struct reading reading)
{
    return reading.is_whole && !reading.is_out_of_range && text.size > 0 &&
           !isspace((unsigned char)text.data[0]);
}

bool number_parse(struct slice text, double *value)
{
    struct reading reading = read_number(text, false);
    *value = (double)reading.value;
    return is_strict(text, reading);
}

bool number_parse_long(struct slice text, long double *value)
{
    struct reading reading = read_number(text, true);
    *value = reading.value;
    return is_strict(text, reading);
}

bool number_parse_bound(struct slice text, double *value)
{
    struct reading reading = read_number(text, false);
    *value = (double)reading.value;
    return reading.is_whole;
}

/* The value is digits[0].digits[1..] times ten to the exponent. */
struct decimal {
    char digits[32];
    int count;
    int exponent;
};

static struct decimal shortest_decimal(double magnitude)
{
    struct decimal decimal;
    char *digits = decimal.digits;
    for (decimal.count = isnormal(magnitude) ? DBL_DIG : 1;; decimal.count++) {
        snprintf(digits, sizeof(decimal.digits), "%#.*e", MIN(decimal.count - 1, 16), magnitude);
        if (strtod(digits, NULL) == magnitude)
            break;
    }
    decimal.exponent = (int)strtol(strchr(digits, 'e') + 1, NULL, 10);
    memmove(digits + 1, digits + 2, (size_t)decimal.count - 1);
    while (digits[decimal.count - 1] == '0')
        decimal.count--;
    return decimal;
}

static char *put_zeros(char *at, int count)
{
    return (char *)memset(at, '0', (size_t)MAX(count, 0)) + MAX(count, 0);
}

static char *put_decimal(char *at, struct decimal decimal)
{
    int decimals = decimal.count - 1 - decimal.exponent;
    bool is_plain = decimals <= 0 ? decimals > -8 : decimals < 7 || abs(decimal.exponent) < 4;
    int whole = is_plain ? MIN(MAX(decimal.exponent + 1, 0), decimal.count) : 1;
    at = whole > 0 ? mempcpy(at, decimal.digits, (size_t)whole) : put_zeros(at, 1);
    if (whole < decimal.count)
        *at++ = '.';
    if (is_plain)
        at = put_zeros(at, MAX(-decimals, -decimal.exponent - 1));
    at = mempcpy(at, decimal.digits + whole, (size_t)(decimal.count - whole));
    return is_plain ? at : at + snprintf(at, sizeof("e-324"), "e%+d", decimal.exponent);
}

struct slice number_format_integer(int64_t value, char *text)
{
    char *end = reply_put_header(text, ':', value);
    return (struct slice){text + 1, (size_t)(end - text) - strlen(":\r\n")};
}

struct slice number_format(double value, struct double_text *text)
{
    char *at = text->bytes;
    if (isinf(value) || value == 0)
        return slice_of(isinf(value) ? (value < 0 ? "-inf" : "inf") : signbit(value) ? "-0" : "0");
    if (fabs(value) <= LARGEST_PLAIN_INTEGER && value == (double)(int64_t)value)
        return number_format_integer((int64_t)value, at);
    if (value < 0)
        *at++ = '-';
    at = put_decimal(at, shortest_decimal(fabs(value)));
    return (struct slice){text->bytes, (size_t)(at - text->bytes)};
}

struct slice number_format_long(long double value, struct long_double_text *text)
{
    struct slice digits = {text->bytes,
                           (size_t)snprintf(text->bytes, sizeof(text->bytes), "%.17Lf", value)};
    while (digits.data[digits.size - 1] == '0')
        digits.size--;
    digits.size -= digits.data[digits.size - 1] == '.';
    return slice_equal(digits, SLICE("-0")) ? SLICE("0") : digits;
}
