/* What the copies of a store say to each other. The numbers cross the bus, so they never change. */
#pragma once

#include "common/codec.h"

/* Each says what it makes of `index`, `log_term`, `number` and `data`. */
enum consensus_message_type {
    /* The entry before; the commit index; entries. */
    CONSENSUS_APPEND = 1,
    /* The last entry that matches, or a hint; the index that is rejected, or zero. */
    CONSENSUS_APPEND_RESULT = 2,
    /* The candidate's last entry. */
    CONSENSUS_VOTE = 3,
    CONSENSUS_VOTE_RESULT = 4,
    /* The leader's last entry. */
    CONSENSUS_TIMEOUT_NOW = 5,
    /* The oldest index from which the leader's log can go on. It stands for InstallSnapshot. */
    CONSENSUS_LOG_START = 6,

    /* These only carry a probe there and back. */
    CONSENSUS_PING = 7,
    CONSENSUS_PONG = 8,

    /* See refill.c. In each, `number` counts the requests. */
    CONSENSUS_PULL_RECORDS = 9,  /* the next entry, or zero at first; a cursor */
    CONSENSUS_RECORDS = 10,      /* the next entry; a position, the next cursor, changes */
    CONSENSUS_PULL_CHANGES = 11, /* the next entry; as `log_term`, the last that is wanted */
    CONSENSUS_CHANGES = 12,      /* the next entry after them, or zero if they are gone; changes */
};

enum consensus_message_flag {
    CONSENSUS_PRE_VOTE = 1 << 0,
    CONSENSUS_DISRUPTS = 1 << 1,
    CONSENSUS_GRANTED = 1 << 2,
};

struct consensus_message {
    uint8_t type;
    uint8_t flags;
    uint64_t term; /* as Raft's message has it */
    uint64_t index;
    uint64_t log_term;
    uint64_t number;
    struct slice data;

    /* See peers.c. */
    uint64_t group;
    uint64_t from;
    uint64_t to;
    uint64_t current_term;
    uint64_t sent_size; /* in all, from this copy to that one */
    uint64_t received_size;
    uint64_t probe;
    uint64_t echoed_probe;
    uint64_t match;     /* the last entry that a leader knows the receiver to have stored */
    uint64_t keep_from; /* the oldest entry that some copy still needs, if the leader says so */
};

/* The data comes last, so more of it may be appended. */
void consensus_message_encode(const struct consensus_message *message, struct buffer *out);

/* Returns false if it is malformed. The data points into `bytes`. */
bool consensus_message_decode(struct consensus_message *message, struct slice bytes);
