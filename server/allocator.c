/* Sets up jemalloc. Only the program has this file: the tests, and the sanitizers, which bring an
 * allocator of their own, do without. */
#include <jemalloc/jemalloc.h>
#include <string.h>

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
