/* What each operation does to the lists, with Redis's results. */
#pragma once

#include "server/queue/message.h"
#include "server/stats/budget.h"

/* An order's results stop growing here, or where the budget ends: LPOP returns fewer, and what
 * cannot do so fails. */
#define OPERATIONS_MAX_RESULTS_SIZE (256 * MIB)

struct operations {
    struct lists *lists;
    /* Told of each list that gains a job. It must not use the lists. */
    void (*on_push)(void *context, struct list_name name);
    void *context;

    struct buffer results;   /* of the order being applied; the caller empties it */
    struct buffer values;    /* scratch */
    struct reservation room; /* for both */
};

void operations_fini(struct operations *operations);

/* The room that the pushes among `encoded` operations need; see lists_check_room(). */
size_t operations_cost(struct slice encoded);

/* Appends the result to `results`, and returns its shape. */
enum result_shape operations_apply(struct operations *operations,
                                   const struct operation *operation);

bool operations_took_jobs(const struct operation *operation, struct result result);

/* Appends the operation that undoes `operation`, given its result. Returns false, having appended
 * nothing, if it took no job. */
bool operations_put_undo(struct buffer *out, const struct operation *operation,
                         struct result result);
