/* Blocked requests, in line for each key that they wait on: first come, first served. */
#pragma once

#include "common/list.h"
#include "common/map.h"
#include "server/store/keys/key_record.h"

struct waiter {
    void *request;
    bool is_absent; /* its node is out of reach, so it must be given no job */
    size_t cost;
    size_t place_count;
    struct place {
        struct list link;
        struct line *line;
        struct waiter *waiter;
    } places[];
};

struct blocked {
    const struct hash_key *key;
    struct map lines;
    size_t count;
    size_t memory;     /* the blocked_cost() of them all */
    struct list ready; /* lines whose key may have something */
};

/* It holds no memory while nobody waits. */
void blocked_init(struct blocked *blocked, const struct hash_key *key);

/* The most memory that waiting takes, for a command of `size` bytes. */
size_t blocked_cost(size_t key_count, size_t size);

struct waiter *blocked_add(struct blocked *blocked, void *request, unsigned database,
                           const struct slice *names, size_t count, size_t cost);
void blocked_remove(struct blocked *blocked, struct waiter *waiter);

void blocked_set_absent(struct blocked *blocked, struct waiter *waiter, bool is_absent);

void blocked_on_ready(struct blocked *blocked, struct key_name name);

/* The waiter who is next for a key that may have something, or NULL. Either remove it or, if the
 * key turns out to have nothing, call blocked_on_empty(). */
struct waiter *blocked_next(struct blocked *blocked);
void blocked_on_empty(struct blocked *blocked);
