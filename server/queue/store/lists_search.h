/* The operations that reach into the middle of a list, a chunk at a time. */
#pragma once

#include "server/queue/store/lists_deque.h"

/* Visits `count` values (1 or more) from index `first` on. All of them must exist. */
void deque_visit(struct deque *deque, uint64_t first, uint64_t count, lists_visitor *visit,
                 void *context);

/* Removes up to `limit` values equal to `value`, nearest to `from` first. Returns their number, or
 * -ENOSPC with nothing removed. */
int64_t deque_remove(struct deque *deque, enum list_end from, uint64_t limit, struct slice value);
