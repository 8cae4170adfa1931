/* jemalloc, as the program sets it up. A build with a sanitizer has that one's allocator instead.
 */
#pragma once

#include <stddef.h>

/* Gives freed memory back to the system now, if there is more than `size` of it. */
void allocator_purge_above(size_t size);
