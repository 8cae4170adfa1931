/* The store's side of protocol.h: runs requests on the keyspace, in turns that each end with a
 * commit, and lets no response out before that. It does no I/O but the keyspace's. Use it from one
 * thread.
 *
 * It serves in epochs. At the end of one it forgets all that is not on disk, such as who is
 * blocked, and workers open their sessions again in the next. */
#pragma once

#include "cluster/cluster.h"
#include "common/ring.h"
#include "server/store/blocked.h"
#include "server/store/call.h"
#include "server/store/publications.h"

/* A session that has been silent for this long is forgotten. */
#define SERVER_SESSION_LIFE_US (3600 * SECOND_US)
/* What a worker that is in reach gets to open its session again. */
#define SERVER_REOPEN_US (5 * SECOND_US)

struct server_options {
    const struct hash_key *key; /* random, and new in each process */
    struct budget *budget;      /* may be NULL */
    struct log *log;

    /* Returns NULL unless the arguments are fit for one of the store's commands. */
    const struct store_command *(*find_command)(const void *commands, const struct slice *arguments,
                                                size_t count);
    const void *commands;
    struct interpreter *interpreter; /* for those to use */

    void *context;
    /* The message is only borrowed. */
    void (*send)(void *context, uint64_t peer, struct blob *message);
    /* Zero when one has ended, which a failed commit also brings about. */
    void (*on_epoch)(void *context, uint64_t epoch, bool has_failed);
    /* For a replicated store, whose turns are durable only once server_confirm() says so. The
     * changes are only borrowed, and are NULL if the turn has only read. */
    void (*propose)(void *context, uint64_t number, struct blob *changes);
    /* Broadcast it, in order, and then call server_on_published(). It is only borrowed. */
    void (*publish)(void *context, struct blob *publication);
};

struct server_outgoing {
    uint64_t peer;
    struct blob *message;
    uint64_t proposal; /* it waits for these two */
    uint64_t publication;
};

struct server {
    struct server_options options;
    struct keyspace *keyspace;
    uint64_t epoch;
    uint64_t last_epoch;
    uint64_t wall_us;
    uint64_t started_us; /* at its first turn */
    uint64_t
        sweep_us;   /* when sessions are next expired; zero once the epoch or a peer has changed */
    bool has_swept; /* in this epoch; until then workers may have had no server to talk to */

    struct list sessions;
    struct ring absent_peers;
    struct map requests;  /* by session and number */
    struct list runnable; /* of those */
    struct list deferred; /* until there may be room on disk */
    struct blocked blocked;
    bool may_have_garbage;
    uint64_t last_work;    /* of the requests in the last turn */
    bool wants_checkpoint; /* before its next turn, to get room back */
    uint64_t last_proposal;
    uint64_t confirmed_proposal;
    struct publications publications;

    /* This turn's. */
    bool is_in_transaction;
    struct ring outgoing;
    size_t gathered_size;
    struct reservation room; /* for the largest response */

    /* Scratch space. A woken request runs in the middle of the one that woke it. */
    struct argument_list arguments;
    struct buffer replies;
    struct buffer woken_replies;
};

void server_init(struct server *server, const struct server_options *options);

/* Also closes the keyspace. */
void server_fini(struct server *server);

/* Before the first message that is for the present epoch. Accepts NULL. */
void server_set_keyspace(struct server *server, struct keyspace *keyspace);

/* Starts a new epoch, or ends the present one. */
void server_set_open(struct server *server, bool is_open);

/* Takes a reference to the message for as long as it needs. `wall_us` is the time since 1970. */
void server_on_message(struct server *server, uint64_t peer, struct blob *message,
                       uint64_t wall_us);
void server_on_peer(struct server *server, uint64_t peer, enum peer_state state);

/* Makes sure that the turn's transaction has begun. */
struct keyspace *server_begin(struct server *server);

/* Runs requests for a few milliseconds, commits, and sends the responses. Returns whether there is
 * more to do at once. Call it at least once a second. If the disk fails so that the outcome cannot
 * be known, it ends the process. */
bool server_run_turn(struct server *server, uint64_t wall_us);

/* Sends the responses of the proposals up to `number`. */
void server_confirm(struct server *server, uint64_t number);

/* The publication with this id has settled on all members. */
void server_on_published(struct server *server, uint64_t id);

static inline uint64_t server_count_unconfirmed(const struct server *server)
{
    return server->last_proposal - server->confirmed_proposal;
}

/* Between turns: makes the store's main file whole by itself, as records_checkpoint(). */
int server_checkpoint(struct server *server);
