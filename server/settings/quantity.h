/* Numbers as people write them: "100_000", "64 MiB", "1.5s". */
#pragma once

#include "common/buffer.h"

struct scale;

extern const struct scale scale_plain;
extern const struct scale scale_bytes;
extern const struct scale scale_microseconds;

/* Rounds down to a whole number of the scale's smallest unit. Returns -EINVAL if `text` is no such
 * quantity, and then also sets `cause` if there is more to say than that. */
int quantity_parse(const struct scale *scale, struct slice text, uint64_t *value,
                   const char **cause);

/* In the largest unit that keeps it exact. */
void quantity_write(const struct scale *scale, uint64_t value, struct buffer *out);
