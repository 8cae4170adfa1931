/* What the parts of consensus share. Private to this folder. */
#pragma once

#include "cluster/consensus/adapter.h"
#include "cluster/consensus/consensus.h"

#define PEER_MAX_HELD (ADAPTER_MAX_ENTRIES_IN_FLIGHT / 2)

/* Another copy's request for records. */
struct pull {
    enum {
        PULL_NONE,
        PULL_WANTED,
        PULL_READING,
        PULL_HELD, /* until the proposals that it has seen are committed */
    } stage;
    uint64_t number;
    uint64_t next; /* the first entry that it lacks */
    uint64_t token;
    uint64_t after_proposal;
    struct blob *cursor;
    struct blob *records;
};

struct peer {
    struct roster_entry is;
    uint64_t heard_us;
    uint64_t sent_size;
    uint64_t acknowledged_size;
    uint64_t received_size;
    uint64_t their_probe;
    uint64_t echoed_probe; /* the last of ours that it has answered in our term */
    struct pull pull;

    /* A commit needs only a majority. The others get their entries a few at a time, which spares
     * each a frame both ways and a sync for most commits. */
    bool is_deferred;
    size_t held_count;
    struct blob *held[PEER_MAX_HELD];
    uint64_t held_us;
};

struct proposal {
    uint64_t number;
    struct blob *changes; /* NULL once they are all in the log, or if there are none */
    uint64_t index;       /* of the last entry that it has seen, once it is submitted */
    uint64_t probe;       /* that a majority must answer, or zero */
};

/* This copy as the leader. */
struct office {
    uint64_t term; /* zero if it is not */
    bool has_barrier;
    bool is_serving; /* the machine leads */
    struct ring proposals;
    size_t submitted_count; /* of those */
    size_t submitted_size;  /* of the next one's changes */
    uint64_t last_proposal;
    uint64_t confirmed_proposal;
    uint64_t confirmed_index;
    uint64_t committed;
    uint64_t advanced_us; /* when its proposals last got further */
};

/* This copy while it fetches another's records. */
struct refill {
    bool is_active;
    uint64_t group;
    uint64_t number;     /* of the request */
    uint64_t asked_us;   /* zero if it has not been sent */
    uint64_t next;       /* the first entry that it lacks, or zero before the first records */
    struct blob *cursor; /* NULL once it has all records */
    struct log_position target; /* to which entries must bring them */
    uint64_t answered_us;
    uint64_t source_term;
    uint64_t fetched_size;
};

struct consensus {
    struct consensus_options options;
    uint64_t now_us;
    uint64_t draws; /* from the entropy */
    struct wal wal;
    struct adapter *adapter; /* NULL while Raft does not run */
    uint64_t retry_us;       /* not zero after a failure */
    bool is_full;            /* the log's disk */
    bool is_leaving;

    size_t awaited_count; /* of MACHINE_OPENED; nothing else from the machine counts until then */
    enum machine_contents contents;
    struct log_position stored;  /* what the machine has made durable */
    struct log_position applied; /* what it has been given whole */
    uint64_t next_to_apply;
    size_t untaken_size;

    struct peer *peers;
    size_t peer_count;
    bool is_agreed;
    bool may_found;
    uint64_t probe;
    uint64_t last_token;

    uint64_t leader; /* as last logged */
    uint64_t led_us; /* when there last was one in reach */
    uint64_t keep_from;
    bool has_caught_up;
    struct office office;
    struct refill refill;

    uint64_t tick_us; /* when the slow work is next due */
    uint64_t lags_us;
    struct copy_status status;
};

/* Never zero. */
uint64_t consensus_draw(struct consensus *consensus);

/* The bytes that may be under way to a peer, or to the machine. */
static inline size_t window_size(const struct consensus *consensus)
{
    return consensus->wal.disk.segment_size;
}

/* Zero if it is in none, and not about to be. */
static inline uint64_t own_group(const struct consensus *consensus)
{
    return consensus->stored.group != 0 ? consensus->stored.group : consensus->refill.group;
}

static inline bool is_machine_ready(const struct consensus *consensus)
{
    return consensus->awaited_count == 0 && consensus->retry_us == 0 &&
           consensus->contents != MACHINE_IS_UNUSABLE;
}
