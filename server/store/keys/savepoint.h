/* Lets a part of a transaction be undone: a script that is stopped.
 *
 * Most changes stay in open keys and nodes until the commit, and writing them out first would cost
 * each script what a whole turn should. So those that hold earlier changes are copied, just before
 * they may change again or be written. */
#pragma once

#include "server/store/keys/keyspace.h"

/* The caller's, and one at a time. No pointer to a key may be kept across any of these. */
struct savepoint {
    struct keyspace *keyspace;
    struct keyspace_summary summary;
    bool is_summary_changed;
    int64_t next_expiry_ms;
    uint64_t change_count;
    size_t changes_size;
    size_t grown_size;
    struct buffer undo; /* see records_set_undo() */
    struct buffer keys; /* pointers to the copies */
};

void savepoint_begin(struct savepoint *savepoint, struct keyspace *keyspace);

/* About how much memory its changes take. */
size_t savepoint_size(const struct savepoint *savepoint);

/* Either ends it. */
void savepoint_release(struct savepoint *savepoint);
void savepoint_roll_back(struct savepoint *savepoint);

/* For the keyspace: it is about to hand out or write a key that was open before. */
void savepoint_keep_key(struct savepoint *savepoint, struct key *key);
