/* How much of the machine this process may use, and does. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The CPUs in its affinity mask, or its control group's quota if that is less. At least 1. */
size_t resources_cpu_count(void);

/* On a single CPU, a thread that wakes another would be preempted by it, with its work half done.
 * So there the calling thread, and those it starts, get the scheduling policy that never does so.
 */
void resources_share_single_cpu(void);

/* The memory that clients may take by default: half of its control group's limit, or else a quarter
 * of the machine's, which others share. */
size_t resources_memory_share(void);

/* Raises the limit on open files as far as is allowed, and returns it. */
size_t resources_raise_file_limit(void);

size_t resources_resident_size(void);

struct cpu_time {
    uint64_t user_us;
    uint64_t system_us;
};

struct cpu_time resources_cpu_time(void);
