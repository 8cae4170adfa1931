/* The queue node's half: applies requests to the lists, serves parked orders, and lets nothing out
 * until it is on disk. Use it from one thread.
 *
 * It serves in epochs. A request for another epoch is dropped, and the end of an epoch is announced
 * after the last of its answers. So a desk that sees an epoch end knows that whatever is still
 * unanswered was not applied, and may safely send it again. */
#pragma once

#include "cluster/cluster.h"
#include "common/ring.h"
#include "server/queue/operations.h"
#include "server/queue/waiters.h"

struct service_options {
    const char *directory;
    size_t max_size;
    const struct hash_key *key;
    struct budget *budget; /* may be NULL */
    struct log *log;

    void *context;
    /* An answer or a wake, only borrowed. */
    void (*send)(void *context, uint64_t peer, struct blob *message);
    /* Zero when one has ended, which a failed commit also brings about. */
    void (*on_epoch)(void *context, uint64_t epoch, bool has_failed);
};

struct service {
    struct service_options options;
    struct operations operations; /* its lists are NULL until first used */
    struct waiters waiters;
    struct ring absent_peers;
    struct ring outgoing; /* held until the commit */
    uint64_t epoch;
    uint64_t last_epoch;
    bool is_in_transaction;
};

/* Opens the store if there is one; otherwise the first request creates it. Logs the cause of a
 * failure. Call service_fini() either way. */
int service_init(struct service *service, const struct service_options *options);
void service_fini(struct service *service);

/* Starts a new epoch, or ends the present one. */
void service_set_open(struct service *service, bool is_open);

void service_on_request(struct service *service, uint64_t peer, struct slice request);
void service_on_peer(struct service *service, uint64_t peer, enum peer_state state);

/* Syncs all that has been applied since the last commit, and sends the answers. If the disk fails
 * so that the outcome cannot be known, it ends the process. */
void service_commit(struct service *service);

bool service_needs_checkpoint(const struct service *service);

/* Commits, and makes the store's main file whole by itself; see store_checkpoint(). */
void service_checkpoint(struct service *service);
