#include "server/settings/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

struct unit {
    uint64_t factor;
    const char *names[7]; /* the first is the one we write; NULL ends them */
};

struct scale {
    const char *unit_advice;
    struct unit units[6]; /* smallest first; a zeroed one ends them */
};

const struct scale scale_plain = {.units = {{1, {""}}}};

/* "64m" is left out because it is decimal to Redis and binary to Docker. */
const struct scale scale_bytes = {
    "the unit must be B, KiB, MiB, GiB or TiB; kb, mb, gb and tb mean the same",
    {
        {1, {"B", "", "byte", "bytes"}},
        {KIB, {"KiB", "kb", "Ki"}},
        {MIB, {"MiB", "mb", "Mi"}},
        {GIB, {"GiB", "gb", "Gi"}},
        {1024 * (uint64_t)GIB, {"TiB", "tb", "Ti"}},
    },
};

const struct scale scale_microseconds = {
    "it needs one unit: us, ms, s, m or h",
    {
        {1, {"us"}},
        {MILLISECOND_US, {"ms", "msec", "millisecond", "milliseconds"}},
        {SECOND_US, {"s", "sec", "secs", "second", "seconds"}},
        {60 * SECOND_US, {"m", "min", "mins", "minute", "minutes"}},
        {3600 * SECOND_US, {"h", "hour", "hours"}},
    },
};

/* The number is digits / divisor. */
struct decimal {
    uint64_t digits;
    uint64_t divisor;
};

static bool is_digit_at(struct slice text, size_t index)
{
    return index < text.size && isdigit((unsigned char)text.data[index]);
}

/* Removes `mark` from the front of `text` if a digit follows it. */
static bool take_mark(struct slice *text, char mark)
{
    if (!is_digit_at(*text, 1) || text->data[0] != mark)
        return false;
    slice_take(text, 1);
    return true;
}

/* Adds a run of digits to `number`; each makes its divisor `step` times larger. */
static int take_digits(struct slice *text, struct decimal *number, uint64_t step)
{
    while (is_digit_at(*text, 0)) {
        int digit = slice_take(text, 1).data[0] - '0';
        if (__builtin_mul_overflow(number->digits, 10, &number->digits) ||
            __builtin_add_overflow(number->digits, digit, &number->digits) ||
            __builtin_mul_overflow(number->divisor, step, &number->divisor))
            return -EINVAL;
        take_mark(text, '_');
    }
    return 0;
}

static int take_decimal(struct slice *text, struct decimal *number)
{
    size_t size = text->size;
    *number = (struct decimal){.divisor = 1};
    if (take_digits(text, number, 1) < 0 ||
        (take_mark(text, '.') && take_digits(text, number, 10) < 0))
        return -EINVAL;
    return text->size < size ? 0 : -EINVAL;
}

static const struct unit *find_unit(const struct scale *scale, struct slice name)
{
    while (name.size > 0 && name.data[0] == ' ')
        slice_take(&name, 1);
    for (const struct unit *unit = scale->units; unit->factor; unit++)
        for (const char *const *known = unit->names; *known; known++)
            if (slice_is_word(name, *known))
                return unit;
    return NULL;
}

static int refuse(const char **cause, const char *why)
{
    *cause = why;
    return -EINVAL;
}

int quantity_parse(const struct scale *scale, struct slice text, uint64_t *value,
                   const char **cause)
{
    if (is_digit_at(text, 1) && text.data[0] == '0')
        return refuse(cause, "a leading zero could mean octal");
    struct decimal number;
    if (take_decimal(&text, &number) < 0)
        return -EINVAL;
    if (take_mark(&text, ','))
        return refuse(cause, "a comma could mark decimals or thousands");

    *value = 0;
    if (number.digits == 0 && text.size == 0)
        return 0;
    const struct unit *unit = find_unit(scale, text);
    if (!unit)
        return refuse(cause, scale->unit_advice);
    if (unit->factor == 1 && number.divisor > 1)
        return refuse(cause, "it must be whole, with no point");
    if (__builtin_mul_overflow(number.digits, unit->factor, value))
        return -EINVAL;
    *value /= number.divisor;
    return 0;
}

void quantity_write(const struct scale *scale, uint64_t value, struct buffer *out)
{
    const struct unit *unit = scale->units;
    while (unit[1].factor && value % unit[1].factor == 0)
        unit++;
    buffer_printf(out, "%" PRIu64 "%s", value / unit->factor, value > 0 ? unit->names[0] : "");
}
