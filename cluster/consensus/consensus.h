/* One copy's part in a replicated store: it founds or joins the group, replicates the leader's
 * changes, refills a copy that lacks too much, and keeps the membership as the settings want it.
 * docs/consensus.md explains it.
 *
 * It does no I/O but the log's, and takes the time as an argument. Use it from one thread, which
 * the log's syncs hold up. */
#pragma once

#include "cluster/consensus/machine.h"
#include "cluster/consensus/roster.h"
#include "cluster/consensus/wal.h"
#include "common/log.h"

struct consensus;

/* Everything it points to must outlive the consensus. No callback may call back. */
struct consensus_options {
    const char *name;
    const char *names;   /* of the nodes that should hold a copy; see names.h */
    size_t max_log_size; /* that is kept for a copy that is behind */
    uint64_t entropy;    /* random for each start */
    struct wal_disk disk;
    struct log *log;

    void *context;
    /* The network may drop, delay or repeat a message, which is only borrowed. */
    void (*send)(void *context, uint64_t peer, struct blob *message);
    void (*to_machine)(void *context, struct machine_event event);
    void (*on_status)(void *context, const struct copy_status *status);
};

/* Reads the log. On failure, returns NULL and appends the reason to `error`. */
struct consensus *consensus_new(const struct consensus_options *options, struct buffer *error);

/* Accepts NULL. */
void consensus_free(struct consensus *consensus);

void consensus_set_roster(struct consensus *consensus, const struct roster *roster);
void consensus_on_message(struct consensus *consensus, uint64_t peer_number, struct slice bytes,
                          uint64_t now_us);
void consensus_from_machine(struct consensus *consensus, struct machine_event event,
                            uint64_t now_us);

/* The node is going to stop. From now on it hands the lead to another copy whenever it can. */
void consensus_leave(struct consensus *consensus);

/* Call it after each round of the above, and by the time that it returns. */
uint64_t consensus_advance(struct consensus *consensus, uint64_t now_us);

/* For going on from one copy: visits all changes that its log has beyond `position`, committed or
 * not. Returns a negative errno if the log cannot be read. */
int consensus_replay(const struct wal_disk *disk, struct slice position,
                     void (*apply)(void *context, struct slice changes), void *context);
