/* SCAN and its kind. */
#pragma once

#include "server/commands/store/handler.h"

struct scan {
    struct store_call *call;
    uint64_t cursor;
    size_t count;
    const struct slice *pattern; /* these two are NULL if they were not given */
    const struct slice *type;
    bool has_values;

    size_t start; /* of what has been found, in the reply */
    size_t found_count;
    size_t glob_steps;
    size_t max_glob_steps;
};

/* Each replies with an error and returns false if the arguments are not right. The first takes the
 * cursor at `index`, and the second the options behind it. `key` is NULL for SCAN itself. */
bool scan_begin(struct scan *scan, struct store_call *call, size_t index);
bool scan_parse_options(struct scan *scan, const struct key *key);
bool scan_set_pattern(struct scan *scan, size_t index);

/* Both, for a command on one key. Returns NULL if it has replied. */
struct key *scan_begin_on_key(struct scan *scan, struct store_call *call, enum key_type type);

/* A tree_visitor with the scan as its context, which replies with what matches. */
tree_visitor scan_add;

/* The first ends the reply with just what was found, and returns false if that is an error. The
 * second gives the next cursor too. */
bool scan_end_array(struct scan *scan);
void scan_end(struct scan *scan, uint64_t cursor);
