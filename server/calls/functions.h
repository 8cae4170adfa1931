/* The functions that can be called on all members. Each owner adds its own table of them to every
 * worker's, so this layer knows none by name. */
#pragma once

#include "common/blob.h"
#include "server/calls/batch_result.h"
#include "server/calls/record.h"

/* A function's number crosses the bus, so it never changes. Each owner has a range. */
enum function_range {
    FUNCTIONS_OF_PUBSUB = 0,
    FUNCTIONS_OF_STATUS = 32,
    FUNCTIONS_OF_CLIENTS = 64,
    FUNCTIONS_OF_SLOWLOG = 80,
    FUNCTIONS_OF_RESUME = 96,
    FUNCTIONS_OF_SCRIPTS = 128,
    FUNCTIONS_OF_PUBLISHER = 136,
};

enum function_flag {
    /* It concerns one node: it needs no bus, and other members pass over it. */
    FUNCTION_NODE_ONLY = 1 << 0,
    /* It gives names, so its result can be large and slow to find. */
    FUNCTION_LISTS = 1 << 1,
    /* The time until its reply goes into the latency histogram. */
    FUNCTION_TIMED = 1 << 2,
    /* It does nothing, and counts zero, on a worker whose interest lacks the record's name. */
    FUNCTION_BY_NAME = 1 << 3,
};

/* One batch, as one worker runs it. */
struct batch_run {
    struct blob *blob; /* that holds the records, for sharing a part of them; may be NULL */
    uint64_t made_us;  /* subscriptions younger than this must not see it */
    bool is_foreign;   /* it comes from another member */
    struct batch_result *result;
    struct stamp stamp;
};

struct function {
    uint8_t number;
    unsigned flags;
    /* Returns the record's count, and may push names to the result. NULL counts zero. */
    uint32_t (*run)(void *owner, const struct record *record, const struct batch_run *run);
    /* Optional, and tried first: takes records off the front, and pushes each one's count. */
    void (*run_many)(void *owner, struct slice *records, const struct batch_run *run);
};

/* Zeroed at first. */
struct function_table {
    struct function_entry {
        struct function function;
        void *owner;
    } entries[UINT8_MAX + 1];
};

void function_table_add(struct function_table *table, const struct function *functions,
                        size_t count, void *owner);

/* Runs `records` in order, and pushes each one's count to the result. */
void function_table_run(const struct function_table *table, struct slice records,
                        const struct batch_run *run);
