#include "common/names.h"

struct slice names_take(struct slice *rest)
{
    const char *comma = memchr(rest->data, ',', rest->size);
    struct slice name = slice_take(rest, comma ? (size_t)(comma - rest->data) : rest->size);
    slice_take(rest, comma ? 1 : 0);
    return name;
}

size_t names_count(const char *names)
{
    size_t count = 0;
    for (struct slice rest = slice_of(names); names_take(&rest).size > 0;)
        count++;
    return count;
}

bool names_has(const char *names, const char *name)
{
    for (struct slice rest = slice_of(names); rest.size > 0;)
        if (slice_equal(names_take(&rest), slice_of(name)))
            return true;
    return false;
}
