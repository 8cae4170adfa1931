/* This node's copy of the store: runs the server on it while it serves, and decides when it is
 * written. In a replicated store it is also the state machine of consensus; see follower.h. Use it
 * from one thread, which the disk holds up. */
#pragma once

#include "cluster/consensus/machine.h"
#include "server/store/keyspace_stats.h"
#include "server/store/server.h"

#define REPLICA_FAILURE_SIZE 400

struct replica_status {
    uint64_t epoch; /* in which it serves, or zero */
    struct store_identity store;
    uint64_t capacity; /* if it is replicated; see store_space_capacity() */
    char
        failure[REPLICA_FAILURE_SIZE]; /* why a store that was left for its first use is not open */
};

/* What the store is like, as of a second or so ago. */
struct store_view {
    bool is_served; /* here; the rest is zero otherwise */
    struct keyspace_stats keys;
    uint64_t store_bytes;
    uint64_t max_bytes;
    uint64_t waiters;
    size_t streams_size;
    char streams[]; /* for stream_stats_next() */
};

static inline struct slice store_view_streams(const struct store_view *view)
{
    return (struct slice){view->streams, view->streams_size};
}

/* Where the copy lies. A function that fails logs the cause. */
struct replica_folder {
    void *context;
    size_t piece_size; /* of the records that are read for a refill at once */
    /* On failure, returns NULL and appends a sentence to `error`. */
    struct keyspace *(*open)(void *context, struct buffer *error);
    /* An empty store beside the other, or NULL. */
    struct records *(*open_refill)(void *context);
    /* With both closed: the refill takes the other's place, or goes. */
    int (*end_refill)(void *context, bool is_complete);
    /* What the store must leave on the disk, for the log to grow. */
    size_t (*margin)(void *context);
};

struct replica_options {
    struct server_options server; /* but for its callbacks and their context */
    struct replica_folder folder;
    bool is_replicated;

    /* Everything is only borrowed. */
    void *context;
    void (*send)(void *context, uint64_t peer, struct blob *message);
    void (*on_status)(void *context, const struct replica_status *status);
    void (*on_view)(void *context, struct blob *view); /* a struct store_view; may be NULL */
    void (*to_consensus)(void *context, struct machine_event event);
    void (*publish)(void *context, struct blob *publication);
};

struct replica {
    struct replica_options options;
    struct server server;
    struct replica_status status;
    uint64_t now_us;
    struct ring inbox; /* what the server has not taken yet */
    size_t inbox_size;

    bool should_serve; /* as the only copy */
    uint64_t retry_us; /* after its failure */
    uint64_t retried_us;
    uint64_t checkpoint_us; /* when one is due, or zero */

    bool has_failed; /* as one of several copies, until it is rewound */
    size_t least_capacity;
    struct buffer unapplied; /* the start of a change */
    struct records *refill;
    struct buffer unrefilled;
    bool is_refill_broken;

    uint64_t view_us;
    struct keyspace_pass pass;
};

/* It takes over `keyspace`. With NULL, the first message opens one. */
void replica_init(struct replica *replica, const struct replica_options *options,
                  struct keyspace *keyspace);

/* With `should_save`, it first makes a checkpoint if it can. */
void replica_fini(struct replica *replica, bool should_save);

/* For the only copy. */
void replica_set_open(struct replica *replica, bool is_open);

/* As for the server. */
void replica_on_message(struct replica *replica, uint64_t peer, struct blob *message);
void replica_on_peer(struct replica *replica, uint64_t peer, enum peer_state state);

/* Call it after each round of calls, and by the time that it returns. */
uint64_t replica_advance(struct replica *replica, uint64_t now_us, uint64_t wall_us);

/* For follower.c. */
void replica_tell_status(struct replica *replica);
void replica_fail(struct replica *replica);
