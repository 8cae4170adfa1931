/* Parked orders, in line for each list that they would take from: first come, first served. */
#pragma once

#include "common/hash.h"
#include "common/list.h"
#include "common/map.h"
#include "server/queue/message.h"

/* A worker's desk on some node. */
struct desk_address {
    uint64_t peer; /* see cluster.h; ROUTER_SELF for this node */
    uint32_t desk;
};

struct waiter {
    struct desk_address from;
    uint64_t ticket;
    struct operation operation; /* its names are the waiter's own copy */
    bool is_absent;             /* its node is out of reach, so it must be given no job */

    struct list link;
    size_t place_count;
    struct place {
        struct list link;
        struct line *line;
        struct waiter *waiter;
    } places[];
};

struct waiters {
    const struct hash_key *key;
    struct map lines;
    struct map by_ticket;
    struct list all;
    size_t memory;     /* the waiters_cost() of them all */
    struct list ready; /* lines whose list may have a job */
};

void waiters_init(struct waiters *waiters, const struct hash_key *key);

/* Removes them all, and leaves it usable. */
void waiters_fini(struct waiters *waiters);

/* The most memory that its waiting takes. */
size_t waiters_cost(const struct operation *operation);

struct waiter *waiters_add(struct waiters *waiters, struct desk_address from, uint64_t ticket,
                           const struct operation *operation);

/* NULL if it is not parked. */
struct waiter *waiters_find(const struct waiters *waiters, struct desk_address from,
                            uint64_t ticket);

void waiters_remove(struct waiters *waiters, struct waiter *waiter);

void waiters_remove_peer(struct waiters *waiters, uint64_t peer);
void waiters_set_absent(struct waiters *waiters, uint64_t peer, bool is_absent);

void waiters_on_push(struct waiters *waiters, struct list_name name);

/* The waiter who is next for a list that may have a job, or NULL. Either remove it or, if that
 * list turns out to be empty, call waiters_on_empty(). */
struct waiter *waiters_next(struct waiters *waiters);
void waiters_on_empty(struct waiters *waiters);
