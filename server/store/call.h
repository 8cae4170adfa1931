/* What a command of the store is, and what its handler gets. Handlers run on the store's thread,
 * inside a transaction, and know nothing of clients, sessions or the disk. */
#pragma once

#include "server/stats/budget.h"
#include "server/store/keys/keyspace.h"
#include "server/store/protocol.h"

/* A response stops growing here, or where the budget ends: LPOP returns fewer, and what cannot do
 * so fails. */
#define CALL_MAX_REPLY_SIZE (256 * MIB)

/* One run of a handler. The arguments begin with the command's name, and their number and the
 * sizes of the keys among them have been checked. */
struct store_call {
    struct keyspace *keyspace;
    const struct slice *arguments;
    size_t count;
    unsigned database;
    struct reply reply;
    struct job_counts *counts;

    /* For the functions below. */
    const struct wire_request *request;
    struct reservation *room;
    size_t reply_start;
    bool is_kept;
    const char *shortage;
    const char *earlier_shortage; /* in the same request */
    size_t blocks_on_count;       /* keys, from the first argument after the name */
};

typedef void store_handler(struct store_call *call);

enum store_flag {
    STORE_READS = 1 << 0, /* and does nothing else */
    STORE_GROWS = 1 << 1, /* by its arguments, so it is refused unless there is room for those */
};

struct store_command {
    store_handler *run;
    unsigned flags;
    /* For one that blocks: takes back what it did for a client that has gone. The last argument is
     * then its reply. */
    store_handler *undo;
};

/* The key that an argument names. See keyspace_find(). */
static inline struct key *call_key(const struct store_call *call, size_t index)
{
    return keyspace_find(call->keyspace, (struct key_name){call->database, call->arguments[index]});
}

/* Whether the user may know of that key. */
bool call_may_show(const struct store_call *call, struct slice name);

/* Replies with "ERR" and `error`, and returns false. */
bool call_fail(const struct store_call *call, const char *error);

/* Replies with Redis's error and returns false if the argument is no integer. */
bool call_integer(const struct store_call *call, size_t index, int64_t *value);

/* Whether the reply may grow by `size` bytes. If not, and it cannot be left shorter, call
 * call_fail_shortage(), which replaces what has been written of it. */
bool call_has_room(struct store_call *call, size_t size);
void call_fail_shortage(const struct store_call *call);

/* Has it run again when one of its first `key_count` arguments has gained something. Returns false
 * in a transaction, which cannot wait. It must have changed nothing. */
bool call_block(struct store_call *call, size_t key_count);

/* Reads a blocking command's timeout, of which zero is for ever. Returns NULL, or what is wrong. */
const char *call_parse_timeout(struct slice argument, uint64_t *timeout_ms);
