/* Counts the lists and the streams, for the status page and the metrics, a few keys at a time so
 * that no command waits long behind it. Keys that change during a pass are counted as they are
 * found. */
#pragma once

#include "common/top_k.h"
#include "server/store/keys/keyspace.h"
#include "server/store/queue_growth.h"

struct queue_depth {
    uint64_t length;
    double growth; /* in jobs a second */
    uint8_t database;
    size_t name_size;
    char name[KEY_MAX_NAME_SIZE];
};

/* In no order. */
struct top_queues {
    size_t count;
    struct queue_depth each[TOP_K];
};

struct keyspace_stats {
    uint64_t lists;
    uint64_t jobs;
    uint64_t streams;
    uint64_t entries;
    uint64_t longest_length;
    struct top_queues longest;
    struct top_queues growing; /* fastest */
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
    bool has_started;
    bool is_complete;
    struct queue_growth growth;
    struct top_k longest; /* these two rank those in `found` */
    struct top_k growing;
    struct keyspace_stats found;
    struct buffer streams; /* each followed by its groups, for stream_stats_next() */
    size_t row_counts[2];  /* by whether the stream has groups */
};

/* Call it inside a transaction. Returns true when the pass is complete. */
bool keyspace_pass_step(struct keyspace_pass *pass, struct keyspace *keyspace, uint64_t now_us);

/* Leaves it ready for the next pass. After a complete one it keeps the lists' lengths, to measure
 * their growth; otherwise it frees all its memory. */
void keyspace_pass_reset(struct keyspace_pass *pass);

/* Takes one off the front, or returns false. */
bool stream_stats_next(struct slice *rest, struct stream_stats *stats);
