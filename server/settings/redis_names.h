/* What the settings of redis.conf are here, for those who try them. */
#pragma once

#include "common/base.h"

struct redis_name {
    const char *name;
    const char *ours; /* NULL if we have none */
    const char *note; /* may be NULL if we have one */
};

extern const struct redis_name redis_names[];
extern const size_t redis_name_count;
