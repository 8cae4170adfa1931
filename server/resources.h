/* How much of the machine this process may use. */
#pragma once

#include <stddef.h>

/* The CPUs in its affinity mask, or its control group's quota if that is less. At least 1. */
size_t resources_cpu_count(void);

/* Raises the limit on open files as far as is allowed, and returns it. */
size_t resources_raise_file_limit(void);
