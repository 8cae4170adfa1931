/* Counts what the store holds, for the status page and the metrics, a few keys at a time so that no
 * command waits long behind it. Keys that change during a pass are counted as they are found. */
#pragma once

#include "common/top_k.h"
#include "server/store/keys/keyspace.h"

#define KEYSPACE_STATS_NAME_SIZE 256

struct keyspace_stats {
    uint64_t lists;
    uint64_t jobs;
    size_t count;
    struct queue_depth {
        uint8_t database;
        size_t name_size; /* a longer name is cut */
        char name[KEYSPACE_STATS_NAME_SIZE];
        uint64_t length;
    } longest[TOP_K]; /* longest first */
};

/* Zeroed for each pass. */
struct keyspace_pass {
    unsigned database;
    uint64_t cursor;
    struct top_k longest; /* of `depths` */
    struct queue_depth depths[TOP_K];
    struct keyspace_stats found;
};

/* Call it inside a transaction. Returns true when the pass is complete. */
bool keyspace_pass_step(struct keyspace_pass *pass, struct keyspace *keyspace);
