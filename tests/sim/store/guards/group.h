/* A few real adapters with their logs, and messages that go just where a story says. It reaches
 * faults of libraft that random runs rarely or never meet. */
#pragma once

#include "cluster/consensus/adapter.h"
#include "tests/sim/store/memory_file.h"

/* Each is its Raft id. */
enum member {
    ANYONE,
    A,
    B,
    C,
    D,
    E,
    F,
    MEMBER_END,
};

enum path {
    PATH_OPEN,
    PATH_CUT,
    PATH_HELD,      /* until group_release() */
    PATH_CONGESTED, /* messages go without their entries, as peers.c sends them then */
};

struct group {
    struct log_position founding;
    uint64_t now_us;
    enum member candidate; /* the requests for votes of all others are lost */
    enum path paths[MEMBER_END][MEMBER_END];
    struct ring in_flight; /* of blobs */
    struct ring held;
    struct group_member {
        struct group *group;
        struct memory_file file;
        struct wal wal;
        struct adapter *adapter;
    } members[MEMBER_END];
};

/* Those up to `last_voter` found it, and the others wait to be added. */
struct group *group_new(enum member last_voter);
void group_free(struct group *group);

static inline struct adapter *group_adapter(const struct group *group, enum member member)
{
    return group->members[member].adapter;
}

void group_restart(struct group *group, enum member member);

/* Either may be ANYONE. */
void group_set_path(struct group *group, enum member from, enum member to, enum path path);
void group_isolate(struct group *group, enum member member);
void group_heal(struct group *group);

/* Delivers messages until there are none, in no time. */
void group_settle(struct group *group);
/* Heals every path first. */
void group_release(struct group *group);

void group_run_ms(struct group *group, uint64_t duration_ms);

/* Lets only that one stand, until it leads. Returns false if it never does. */
bool group_elect(struct group *group, enum member member);

/* These three are for a leader, and settle afterwards. */
void group_submit(struct group *group, enum member leader, size_t count);
/* The member becomes a standby if it is none, and a voter if it is one. */
bool group_advance_member(struct group *group, enum member leader, uint64_t id);
bool group_remove_member(struct group *group, enum member leader, uint64_t id);
