#include "server/commands/store/counter.h"

#include <math.h>

static struct slice fail(const struct store_call *call, const char *error)
{
    call_fail(call, error);
    return (struct slice){0};
}

struct slice counter_add(const struct store_call *call, const struct slice *old, int64_t change,
                         const char *error, struct long_double_text *text)
{
    int64_t sum = 0;
    if (old && slice_to_integer(*old, &sum) < 0)
        return fail(call, error);
    if (__builtin_add_overflow(sum, change, &sum))
        return fail(call, "increment or decrement would overflow");
    reply_integer(call->reply, sum);
    return number_format_integer(sum, text->bytes);
}

struct slice counter_add_float(const struct store_call *call, const struct slice *old,
                               long double change, const char *error, struct long_double_text *text)
{
    long double sum = 0;
    if (old && !number_parse_long(*old, &sum))
        return fail(call, error);
    if (!isfinite(sum += change))
        return fail(call, "increment would produce NaN or Infinity");
    struct slice digits = number_format_long(sum, text);
    reply_bulk(call->reply, digits);
    return digits;
}
