/* Blocked requests, in line for each key that they wait on: first come, first served. */
#pragma once

#include "common/list.h"
#include "common/map.h"
#include "server/store/keys/key_record.h"

/* What a command waits for. */
struct blocking {
    const struct slice *names;
    size_t count;
    enum key_type type;        /* it takes no notice of a key of another... */
    const struct slice *group; /* ...unless it reads for a consumer group, which is then gone */
};

struct waiter {
    void *request;
    bool is_absent; /* its node is out of reach, so it must be given no job */
    enum key_type type;
    uint64_t group; /* a hash of its name, or zero */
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
    struct list all_lines;
    size_t count;
    size_t memory;     /* the blocked_cost() of them all */
    struct list ready; /* lines whose key may have something */
};

/* It holds no memory while nobody waits. */
void blocked_init(struct blocked *blocked, const struct hash_key *key);

/* The most memory that waiting takes, for a command of `size` bytes. */
size_t blocked_cost(size_t key_count, size_t size);

struct waiter *blocked_add(struct blocked *blocked, void *request, unsigned database,
                           const struct blocking *blocking, size_t cost);
void blocked_remove(struct blocked *blocked, struct waiter *waiter);

void blocked_set_absent(struct blocked *blocked, struct waiter *waiter, bool is_absent);

/* NULL stands for every key. */
void blocked_on_ready(struct blocked *blocked, const struct key_name *name);

/* The first key that may have something, of which there must be one. */
struct key_name blocked_ready_key(const struct blocked *blocked);

/* The next waiter to try for that key, which is of `type` now. Either remove it, or call
 * blocked_on_nothing(). With NULL that key is done with. */
struct waiter *blocked_next(struct blocked *blocked, enum key_type type);
void blocked_on_nothing(struct blocked *blocked, const struct waiter *waiter);
