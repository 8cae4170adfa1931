/* One client: its connection, what it has told us about itself, and its life from the first request
 * to the last reply. What a request means is up to the set's handlers. replies.h keeps the replies
 * in order, and sign_in.h decides who it is. */
#pragma once

#include "common/log.h"
#include "server/auth/access.h"
#include "server/auth/verifier.h"
#include "server/client/recent_cuts.h"
#include "server/net/connection.h"
#include "server/resp/parser.h"
#include "server/resp/reply.h"

struct client;

struct client_handlers {
    /* Returns false, having done nothing, if the request has to wait; it is offered again once the
     * client is resumed. It may take more requests off `following`. */
    bool (*on_request)(struct client *client, struct slice *following);
    /* It will send no more. This comes as soon as that is known, even during a pause. */
    void (*on_hang_up)(struct client *client);
    /* See connection_await_room(). It is resumed too. */
    void (*on_room)(struct client *client);
    /* It will run no more commands and wants no more messages. This may come more than once. */
    void (*on_leave)(struct client *client);
    void (*on_free)(struct client *client);
};

/* One worker's clients. */
struct client_set {
    /* Set by the caller before client_set_init(), with those of `net` but its handlers. */
    struct net net;
    const struct client_handlers *handlers;
    void *context; /* the handlers' */
    struct log *log;
    struct access *access;
    struct resp_limits limits;

    /* Scratch space for whichever command is running. */
    struct request request;
    struct buffer reply;
    struct buffer muted_reply;

    struct verifier verifier;
    struct list unauthenticated; /* oldest first */
    uv_timer_t auth_timer;
    struct list memory_waiters; /* their large requests wait for the budget */
    uv_timer_t memory_timer;
    struct recent_cuts cuts;
};

enum reply_mode {
    REPLIES_ON,
    REPLIES_OFF,
    REPLIES_SKIP_NEXT,
    REPLIES_SKIP_THIS,
};

/* See replies.h. */
struct reply_queue {
    struct pending_reply *first;
    struct pending_reply *last;
    size_t pending; /* the client outlives its connection until this is zero */
    size_t memory;
    struct buffer messages; /* held behind the queue while it is corked */
};

/* See sign_in.h. */
struct identity {
    struct user *user;       /* NULL while it is unauthenticated */
    struct sign_in *sign_in; /* while a password is being verified */
    bool has_guessed_wrong;
    struct list link;
    uint64_t deadline_ms;
};

struct client {
    /* Beside the outbox, because fan-out reads them all. */
    enum protocol protocol;
    bool is_corked;
    bool is_intercepted; /* its messages go by way of `resumable` */
    struct connection connection;

    struct client_set *set;
    struct identity identity;
    struct resp_progress progress;
    struct reply_queue replies;
    enum reply_mode reply_mode;
    struct list pause_link;
    bool is_running; /* a command */
    bool is_blocked; /* it waits for a job */
    bool is_finishing;
    bool is_closed;

    uint8_t database;
    uint64_t id;
    uint64_t connected_us;
    uint64_t command_count;
    char *name; /* these three are NULL when unset */
    char *library_name;
    char *library_version;

    /* What the layers above keep for it, and how large that is. They are opaque here. */
    struct subscriber *subscriber;   /* NULL until it subscribes */
    struct resumable *resumable;     /* likewise, and unless it asks to be */
    struct transaction *transaction; /* from MULTI to EXEC */
    struct pipeline *pipeline;       /* while it has commands in the store */
    struct held_jobs *held_jobs;     /* while it has some that are not written yet */
    struct buffer watches;           /* from WATCH to EXEC */
    const struct command *last_command;
    size_t subscription_memory;
    size_t command_memory; /* of a transaction, a blocked command, or what waits behind a replay */
};

void client_set_init(struct client_set *set);

/* No client may be left. Call client_set_fini() after the loop has ended. */
void client_set_close(struct client_set *set);
void client_set_fini(struct client_set *set);

/* Call it at the end of each turn. */
void client_set_end_turn(struct client_set *set);

/* Takes over `fd` and `tls`, which may be NULL. The client frees itself. */
void client_open(struct client_set *set, int fd, struct tls *tls, uint64_t id);

/* The client of an entry in net.connections. */
static inline struct client *client_of(struct list *link)
{
    return CONTAINER_OF(link, struct client, connection.link);
}

/* Ends its subscriptions now, runs no more of its commands, and closes it once it has been sent its
 * remaining replies and messages. Not for use during fan-out. */
void client_finish(struct client *client);

/* Does what was waiting for its pending replies, if none is left. That may free it. */
void client_proceed(struct client *client);

static inline bool client_is_live(const struct client *client)
{
    return !client->is_finishing && client->connection.state == CONNECTION_OPEN;
}

/* Empty if it has none. */
static inline struct slice client_name(const struct client *client)
{
    return slice_of(client->name ? client->name : "");
}

/* Redis shows a client that has not signed in as the default user. */
static inline const char *client_user_name(const struct client *client)
{
    return client->identity.user ? client->identity.user->name : USER_DEFAULT_NAME;
}

/* By its worker's clock. */
static inline uint64_t client_seconds_since(const struct client *client, uint64_t then_us)
{
    return (client->set->net.loop->now_us - then_us) / SECOND_US;
}

static inline void client_count(const struct client *client, enum stat_id stat, uint64_t amount)
{
    stats_add(client->set->net.stats, stat, amount);
}

static inline void client_count_commands(struct client *client, uint64_t count)
{
    client->command_count += count;
    client_count(client, STAT_COMMANDS, count);
}

/* Counts what it holds now towards max-client-memory. */
void client_count_memory(struct client *client);

/* Whether there is room for `size` more bytes of its names. */
bool client_has_room_for_names(const struct client *client, size_t size);

/* Logs, counts and lists that it is being disconnected. `reason` is our own text. */
void client_log_cut(struct client *client, enum stat_id stat, const char *reason);

/* Puts the client on a list of those who wait for room, and returns false. */
bool client_pause(struct client *client, struct list *paused);
void client_resume_all(struct list *paused);
