/* Counts what the store holds, for the status page and the metrics, a few lists at a time so that
 * no command waits long behind it. Lists that change during a pass are counted as they are found.
 */
#pragma once

#include "common/top_k.h"
#include "server/queue/store/lists.h"

#define QUEUE_VIEW_NAME_SIZE 256

struct queue_view {
    uint64_t lists;
    uint64_t jobs;
    uint64_t store_bytes;
    uint64_t max_bytes;
    uint64_t waiters;
    size_t count;
    struct queue_depth {
        uint8_t database;
        size_t name_size; /* a longer name is cut */
        char name[QUEUE_VIEW_NAME_SIZE];
        uint64_t length;
    } longest[TOP_K]; /* longest first */
};

/* Zeroed for each pass. */
struct survey {
    unsigned database;
    uint64_t cursor;
    struct top_k longest; /* of `depths` */
    struct queue_depth depths[TOP_K];
    struct queue_view found; /* the lists, the jobs and the longest */
};

/* Call it outside a transaction. Returns true when the pass is complete. */
bool survey_step(struct survey *survey, struct lists *lists);
