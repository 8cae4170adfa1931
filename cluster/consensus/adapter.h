/* libraft, driven through raft_step(), on our log and our messages. Every guard against the
 * library's faults is here; docs/consensus.md lists them.
 *
 * The library never installs a snapshot. A copy that has been refilled gets a new adapter. A fault
 * of the library fails the log. */
#pragma once

#include "cluster/consensus/configuration.h"
#include "cluster/consensus/message.h"
#include "cluster/consensus/wal.h"

#define ADAPTER_HEARTBEAT_US (50 * MILLISECOND_US)
#define ADAPTER_MAX_ENTRIES_IN_FLIGHT 32

struct adapter;

struct adapter_options {
    struct wal *wal; /* synced, and reaching `snapshot` without a gap */
    const struct log_position *snapshot;
    unsigned seed;
    uint64_t now_us;

    void *context;
    /* For `message->to`, with as many entries as `count`, from those after `message->index`. */
    void (*send)(void *context, struct consensus_message *message, size_t count);
};

struct adapter *adapter_new(const struct adapter_options *options);

/* Accepts NULL. */
void adapter_free(struct adapter *adapter);

/* The time of all that follows. */
void adapter_set_time(struct adapter *adapter, uint64_t now_us);

/* A follower stands for election after one to two of these. A leader that has not heard from a
 * majority steps down after one or two. */
void adapter_set_election_timeout(struct adapter *adapter, uint64_t timeout_us);

/* When adapter_tick() next has something to do. */
uint64_t adapter_deadline_us(const struct adapter *adapter);
void adapter_tick(struct adapter *adapter);

/* Ignores a type that is not Raft's. */
void adapter_receive(struct adapter *adapter, const struct consensus_message *message);

/* Makes new entries durable, and answers for them. */
void adapter_sync(struct adapter *adapter);

/* These three are for a leader, and return false if it cannot do that now. */
bool adapter_submit(struct adapter *adapter, enum entry_kind kind, struct slice data);
/* `next` differs from the latest configuration in one copy. */
bool adapter_reconfigure(struct adapter *adapter, const struct configuration *next);
bool adapter_transfer(struct adapter *adapter, uint64_t id);

/* The state machine has made `snapshot` durable, and the entries before `first` may go. */
void adapter_compact(struct adapter *adapter, const struct log_position *snapshot, uint64_t first);

/* The last entry that is committed and also durable here. It never goes back. */
uint64_t adapter_committed(const struct adapter *adapter);

/* Its id, or zero if none is known. */
uint64_t adapter_leader(struct adapter *adapter);

/* The latest, committed or not. */
const struct configuration *adapter_configuration(const struct adapter *adapter);

/* The last entry that a leader knows this copy to have, or zero. */
uint64_t adapter_match(const struct adapter *adapter, uint64_t id);

/* Whether a message says that the leader's log cannot bring this copy up to date. */
bool adapter_needs_refill(const struct adapter *adapter, const struct consensus_message *message);
