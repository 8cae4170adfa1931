/* Counts the lists and the streams, for the status page and the metrics, a few keys at a time so
 * that no command waits long behind it. Keys that change during a pass are counted as they are
 * found. */
#pragma once

#include "common/top_k.h"
#include "server/store/keys/keyspace.h"

#define KEYSPACE_STATS_NAME_SIZE 256

struct keyspace_stats {
    uint64_t lists;
    uint64_t jobs;
    uint64_t streams;
    uint64_t entries;
    size_t count;
    struct queue_depth {
        uint8_t database;
        size_t name_size; /* a longer name is cut */
        char name[KEYSPACE_STATS_NAME_SIZE];
        uint64_t length;
    } longest[TOP_K]; /* longest first */
};

/* A stream, or one of its groups. */
struct stream_stats {
    uint8_t database;
    struct slice stream;
    uint64_t length;
    bool is_group;
    struct slice group;
    uint64_t lag; /* the entries after the last that it was given */
    uint64_t pending;
};

/* Zeroed at first. */
struct keyspace_pass {
    struct record_key place;
    struct top_k longest; /* of `depths` */
    struct queue_depth depths[TOP_K];
    struct keyspace_stats found;
    struct buffer streams; /* each followed by its groups, for stream_stats_next() */
    size_t row_counts[2];  /* by whether the stream has groups */
};

/* Call it inside a transaction. Returns true when the pass is complete. */
bool keyspace_pass_step(struct keyspace_pass *pass, struct keyspace *keyspace);

/* Frees its memory, and leaves it ready for the next. */
void keyspace_pass_reset(struct keyspace_pass *pass);

/* Takes one off the front, or returns false. */
bool stream_stats_next(struct slice *rest, struct stream_stats *stats);
