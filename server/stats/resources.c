#include "server/stats/resources.h"

#include <limits.h>
#include <sched.h>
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

static size_t within_version_1_quota(const char *folder, size_t cpus)
{
    long quota;
    long period;
    read_numbers(folder, "cpu.cfs_quota_us", &quota, NULL);
    read_numbers(folder, "cpu.cfs_period_us", &period, NULL);
    return within_quota(cpus, quota, period);
}

static size_t within_version_2_quota(const char *folder, size_t cpus)
{
    long quota;
    long period;
    read_numbers(folder, "cpu.max", &quota, &period);
    return within_quota(cpus, quota, period);
}

/* Either version's file. */
static size_t within_memory_limit(const char *folder, size_t size)
{
    static const char *const files[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        long limit;
        read_numbers(folder, files[i], &limit, NULL);
        if (limit > 0)
            size = MIN(size, (size_t)limit);
    }
    return size;
}

/* Lets our group and each above it lower `amount`. `hierarchy` is its line's mark in
 * /proc/self/cgroup, and `root` is where it is mounted. */
static size_t within_groups(const char *hierarchy, const char *root, size_t amount,
                            size_t (*within)(const char *folder, size_t amount))
{
    char folder[PATH_MAX];
    char line[PATH_MAX / 2];
    snprintf(folder, sizeof(folder), "%s/", root);
    FILE *groups = fopen("/proc/self/cgroup", "re");
    while (groups && fgets(line, sizeof(line), groups)) {
        const char *path = strstr(line, hierarchy) ? strchr(line, '/') : NULL;
        if (path)
            snprintf(folder, sizeof(folder), "%s%.*s", root, (int)strcspn(path, "\n"), path);
    }
    if (groups)
        fclose(groups);

    for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0')
        amount = within(folder, amount);
    return amount;
}

size_t resources_cpu_count(void)
{
    size_t cpus = within_version_1_quota(CGROUP_ROOT "/cpu", uv_available_parallelism());
    return within_groups("0::/", CGROUP_ROOT, cpus, within_version_2_quota);
}

void resources_share_single_cpu(void)
{
    if (uv_available_parallelism() == 1 && sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

size_t resources_memory_share(void)
{
    size_t machine = uv_get_total_memory();
    size_t limit = within_groups("0::/", CGROUP_ROOT, machine, within_memory_limit);
    limit = within_groups(":memory:/", CGROUP_ROOT "/memory", limit, within_memory_limit);
    return limit < machine ? limit / 2 : machine / 4;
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
