/* What a command of the store is, and what its handler gets. Handlers run on the store's thread,
 * inside a transaction, and know nothing of clients, sessions or the disk. */
#pragma once

#include "server/stats/budget.h"
#include "server/store/blocked.h"
#include "server/store/keys/keyspace.h"
#include "server/store/protocol.h"

/* A response stops growing here, or where the budget ends: LPOP returns fewer, and what cannot do
 * so fails. */
#define CALL_MAX_REPLY_SIZE (256 * MIB)

/* One run of a handler. The arguments begin with the command's name, and their number and the
 * sizes of the keys among them have been checked. */
struct store_call {
    struct keyspace *keyspace;
    const struct store_command *command;
    const struct slice *arguments;
    size_t count;
    unsigned database;
    struct reply reply;
    struct job_counts *counts;
    const void *commands; /* these two are the server's options, for scripts */
    struct interpreter *interpreter;
    struct buffer *messages; /* that go out after the commit */

    /* For the functions below. */
    const struct wire_request *request;
    const struct wire_command *wire;
    struct reservation *room;
    size_t reply_start;
    bool is_kept;
    const char *shortage;
    const char *earlier_shortage; /* in the same request */
    struct blocking blocking;     /* zeroed unless it has blocked */
    struct buffer *blocked_command;
};

typedef void store_handler(struct store_call *call);

enum store_flag {
    STORE_READS = 1 << 0, /* and does nothing else */
    STORE_GROWS = 1 << 1, /* by its arguments, so it is refused unless there is room for those */
    /* It takes or acknowledges work, so a transaction with it may pass the store's size a little.
     */
    STORE_DRAINS = 1 << 2,
    /* It blocks, and what it takes is then only in its reply. It has an `undo`. */
    STORE_POPS = 1 << 3,
};

struct store_command {
    store_handler *run;
    unsigned flags;
    unsigned variant; /* for a handler that serves several */
    /* For one that blocks: takes back what it did for a client that has gone. The last argument is
     * then its reply. */
    store_handler *undo;
};

/* Runs a handler. If its reply has run out of room, that is replaced with an error. */
void call_run(struct store_call *call, store_handler *handler);

/* The key that an argument names. See keyspace_find(). */
static inline struct key *call_key(const struct store_call *call, size_t index)
{
    return keyspace_find(call->keyspace, (struct key_name){call->database, call->arguments[index]});
}

/* Likewise, but replies with an error and returns NULL if it exists and is of another type. */
struct key *call_key_as(const struct store_call *call, size_t index, enum key_type type);

/* Likewise, and also if changing `count` of its elements, wherever they lie, would be too much. */
struct key *call_key_to_edit(const struct store_call *call, size_t index, enum key_type type,
                             uint64_t count);

/* Whether the user may know of that key, or publish on that channel. */
bool call_may_show(const struct store_call *call, struct slice name);
bool call_may_publish(const struct store_call *call, struct slice channel);

/* The room to ask for before its command runs. */
size_t call_growth_cost(const struct store_call *call);

/* Replies with "ERR" and `error`, and returns false. */
bool call_fail(const struct store_call *call, const char *error);

/* Each replies with an error and returns false if not. The first takes a result of
 * store_space_check_rewrite(). The second is for what a worker has to add in order to work. */
bool call_could_rewrite(const struct store_call *call, int result);
bool call_may_exceed(const struct store_call *call, size_t size);

/* Whether a command may change so many keys, wherever they lie. */
bool call_may_change_keys(const struct store_call *call, size_t count);

/* Whether the disk has room for a change that adds next to nothing, and takes nothing away. */
bool call_may_rearrange(const struct store_call *call);

/* The error for a result of store_space_check_add(). */
const char *call_explain_no_room(int error);

/* Whether the reply may grow by `size` bytes. If not, the handler changes nothing more and returns,
 * unless it calls call_accept_fewer(). */
bool call_has_room(struct store_call *call, size_t size);

/* Replies with the bytes if there is room, and returns whether there was. */
bool call_reply_bulk(struct store_call *call, struct slice bytes);

/* The reply is whole, though it has fewer elements than were asked for. */
static inline void call_accept_fewer(struct store_call *call)
{
    call->shortage = NULL;
}

/* Has it run again when one of the keys has gained something. Returns false in a transaction, which
 * cannot wait. It must have changed nothing that a second run would change again. */
bool call_block(struct store_call *call, struct blocking blocking);

/* After that: it is to be run again with these, which are as many as its own. */
void call_block_as(struct store_call *call, const struct slice *arguments);
