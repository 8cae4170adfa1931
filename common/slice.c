#include "common/slice.h"

#include <errno.h>

#include "common/memory.h"

int slice_to_integer(struct slice slice, int64_t *value)
{
    bool negative = slice.size > 0 && slice.data[0] == '-';
    if (negative)
        slice_take(&slice, 1);
    if (slice.size == 0 || (slice.data[0] == '0' && (slice.size > 1 || negative)))
        return -EINVAL;

    int64_t sum = 0;
    for (size_t i = 0; i < slice.size; i++) {
        int digit = slice.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, negative ? -digit : digit, &sum))
            return -EINVAL;
    }
    *value = sum;
    return 0;
}

int slice_to_unsigned(struct slice slice, uint64_t *value)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < slice.size; i++) {
        int digit = slice.data[i] - '0';
        if (digit < 0 || digit > 9 || __builtin_mul_overflow(sum, 10, &sum) ||
            __builtin_add_overflow(sum, digit, &sum))
            return -EINVAL;
    }
    *value = sum;
    return slice.size > 0 ? 0 : -EINVAL;
}

char *slice_to_string(struct slice slice)
{
    char *string = memory_new_zeroed(slice.size + 1, 1);
    if (slice.size > 0)
        memcpy(string, slice.data, slice.size);
    return string;
}
