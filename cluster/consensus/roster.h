/* What the nodes know of each other's copies. */
#pragma once

#include "cluster/consensus/configuration.h"

/* The numbers cross the bus. */
enum copy_state {
    COPY_NONE = 0, /* the node runs no replicated copy */
    COPY_STARTING = 1,
    COPY_EMPTY = 2,
    COPY_LONE = 3, /* it holds a store that is not yet replicated */
    COPY_REFILLING = 4,
    COPY_FOLLOWING = 5, /* or looking for a leader */
    COPY_LEADING = 6,
    COPY_FAILED = 7, /* its disk has, or is full */
    COPY_STATE_COUNT,
};

struct copy_status {
    enum copy_state state;
    uint64_t id;
    uint64_t group;
    bool is_leaving;    /* so it should not be made leader */
    bool has_caught_up; /* as a voter, since it started */
    struct configuration configuration;
    uint64_t lags[CONFIGURATION_MAX_COPIES]; /* in entries, if it leads */
};

struct roster_entry {
    uint64_t peer;
    char name[NAMES_MAX_NAME_SIZE + 1];
    struct copy_status copy;
};

/* The other nodes that are in reach and run a copy. */
struct roster {
    bool is_agreed; /* they all want the same copies as this one */
    bool
        may_found; /* every node has been heard, and none remembers another store than this one's */
    size_t count;
    struct roster_entry entries[];
};

const char *copy_state_name(enum copy_state state);

void copy_status_encode(const struct copy_status *status, struct buffer *out);
void copy_status_decode(struct copy_status *status, struct decoder *in);
