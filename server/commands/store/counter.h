/* Adds to a number that is stored as text, in a string or in a hash's field. `old` is NULL if there
 * is none yet. Each replies with the sum, or else with an error, and then gives a NULL slice. */
#pragma once

#include "server/commands/store/handler.h"
#include "server/resp/number.h"

/* The sum lies in `text`. `error` is for an old value that is no such number. */
struct slice counter_add(const struct store_call *call, const struct slice *old, int64_t change,
                         const char *error, struct long_double_text *text);
struct slice counter_add_float(const struct store_call *call, const struct slice *old,
                               long double change, const char *error,
                               struct long_double_text *text);
