#include "server/node/allocator.h"

#include "common/base.h"

#ifdef FANBUS_JEMALLOC

#include <jemalloc/jemalloc.h>
#include <string.h>
#include <unistd.h>

#define ALL_ARENAS "4096"
_Static_assert(MALLCTL_ARENAS_ALL == 4096, "jemalloc's number for all arenas");

/* A thread of its own gives freed memory back within seconds, even when we are idle. Nothing goes
 * back sooner, however large, or a stream of large messages would fault each page in anew. */
const char *malloc_conf = "background_thread:true,max_background_threads:1,dirty_decay_ms:2000,"
                          "oversize_threshold:0";

/* jemalloc zeroes anything large by returning its pages to the kernel. NNG asks for every frame
 * zeroed and then fills it, so that would cost a fault for each page on the bus. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the headers disagree
void *calloc(size_t count, size_t size)
{
    size_t total;
    void *memory = __builtin_mul_overflow(count, size, &total) ? NULL : malloc(total);
    if (memory)
        explicit_bzero(memory, total); /* the compiler would make memset() a calloc() again */
    return memory;
}

void allocator_purge_above(size_t size)
{
    uint64_t epoch = 1;
    size_t pages;
    size_t width = sizeof(pages);
    CHECK(mallctl("epoch", NULL, NULL, &epoch, sizeof(epoch)) == 0);
    CHECK(mallctl("stats.arenas." ALL_ARENAS ".pdirty", &pages, &width, NULL, 0) == 0);
    if (pages * (size_t)getpagesize() > size)
        CHECK(mallctl("arena." ALL_ARENAS ".purge", NULL, NULL, NULL, 0) == 0);
}

#else

void allocator_purge_above(size_t size UNUSED)
{
}

#endif
