/* How fast each list grows: its length in a pass over the keys, against its length in an earlier
 * pass. Zeroed at first. */
#pragma once

#include "server/store/keys/record_key.h"

/* Lengths are noted this often, and a rate reaches back one or two such periods. */
#define QUEUE_GROWTH_PERIOD_US (5 * SECOND_US)

/* Lists beyond this many show no growth. Each takes up to 96 bytes. */
#define QUEUE_GROWTH_MAX_LISTS 65536

struct queue_lengths {
    struct queue_length *each; /* in the order of their places */
    size_t count;
    size_t capacity;
    uint64_t time_us; /* zero if they have not been noted */
};

struct queue_growth {
    struct queue_lengths older;
    struct queue_lengths newer;
    struct queue_lengths next; /* while this pass notes them */
    uint64_t pass_us;
};

/* Leaves it as it was at first. */
void queue_growth_fini(struct queue_growth *growth);

/* The pass before must have been complete. */
void queue_growth_start_pass(struct queue_growth *growth, uint64_t now_us);

/* Takes each list of a pass, in the order of their places. Returns the jobs that it gains in a
 * second, or zero if that is not known. */
double queue_growth_measure(struct queue_growth *growth, struct record_key place, uint64_t length);
