#include "server/resources.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <uv.h>

#include "common/base.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

/* Reads up to two numbers. Those that are missing, or are "max", come out as zero. */
static void read_numbers(const char *folder, const char *name, long *first, long *second)
{
    char text[PATH_MAX + NAME_MAX];
    snprintf(text, sizeof(text), "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (!file || !fgets(text, sizeof(text), file))
        text[0] = '\0';
    if (file)
        fclose(file);
    char *rest;
    *first = strtol(text, &rest, 10);
    if (second)
        *second = strtol(rest, NULL, 10);
}

static size_t within_quota(size_t cpus, long quota, long period)
{
    return quota > 0 && period > 0 ? MIN(cpus, (size_t)((quota + period - 1) / period)) : cpus;
}

static size_t within_version_1_quota(size_t cpus)
{
    long quota;
    long period;
    read_numbers(CGROUP_ROOT "/cpu", "cpu.cfs_quota_us", &quota, NULL);
    read_numbers(CGROUP_ROOT "/cpu", "cpu.cfs_period_us", &period, NULL);
    return within_quota(cpus, quota, period);
}

/* Any group above ours may be the one with the quota. */
static size_t within_version_2_quota(size_t cpus)
{
    char folder[PATH_MAX] = CGROUP_ROOT "/";
    char line[PATH_MAX - sizeof(CGROUP_ROOT)];
    FILE *groups = fopen("/proc/self/cgroup", "re");
    while (groups && fgets(line, sizeof(line), groups))
        if (strncmp(line, "0::", 3) == 0)
            snprintf(folder, sizeof(folder), CGROUP_ROOT "%.*s", (int)strcspn(line + 3, "\n"),
                     line + 3);
    if (groups)
        fclose(groups);

    for (; strlen(folder) >= strlen(CGROUP_ROOT); *strrchr(folder, '/') = '\0') {
        long quota;
        long period;
        read_numbers(folder, "cpu.max", &quota, &period);
        cpus = within_quota(cpus, quota, period);
    }
    return cpus;
}

size_t resources_cpu_count(void)
{
    return within_version_1_quota(within_version_2_quota(uv_available_parallelism()));
}

size_t resources_raise_file_limit(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

size_t resources_resident_size(void)
{
    size_t size = 0;
    uv_resident_set_memory(&size);
    return size;
}

static uint64_t microseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * SECOND_US + (uint64_t)time.tv_usec;
}

struct cpu_time resources_cpu_time(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return (struct cpu_time){microseconds(usage.ru_utime), microseconds(usage.ru_stime)};
}
