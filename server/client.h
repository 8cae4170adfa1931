/* One client: its connection, what it has told us about itself, and the order of its replies.
 *
 * A handler writes its reply at once, or defers it until a call completes. A command that would
 * reply at once waits for the deferred replies before it; see commands/dispatch.c. */
#pragma once

#include "server/access/gate.h"
#include "server/net/connection.h"
#include "server/pubsub/registry.h"
#include "server/resp/parser.h"
#include "server/resp/reply.h"

enum reply_mode {
    REPLIES_ON,
    REPLIES_OFF,
    REPLIES_SKIP_NEXT,
    REPLIES_SKIP_THIS,
};

struct client {
    enum protocol protocol; /* beside the outbox, because fan-out reads both */
    struct connection connection;
    struct subscriber subscriber;
    struct worker *worker;
    struct identity identity;

    struct resp_progress progress;
    struct transaction *transaction; /* from MULTI to EXEC */
    struct exec_reply *exec_reply;   /* from EXEC until its reply is whole */
    const struct command *last_command;
    size_t deferred; /* replies; the client outlives its connection until there are none */
    unsigned lane;   /* the COMMAND_LANES flag under which a command may join them */
    struct order *blocked_on;
    struct list parked_link;
    enum reply_mode reply_mode;
    bool is_running; /* a command */
    bool is_finishing;
    bool is_closed;

    uint8_t database;
    uint64_t id;
    uint64_t connected_us;
    char *name; /* these three are NULL when unset */
    char *library_name;
    char *library_version;
};

/* Where and how a deferred reply is to be written. */
struct reply_slot {
    enum protocol protocol;
    bool is_muted;
    bool is_in_exec;
    size_t exec_offset;
};

extern const struct net_handlers client_handlers;

/* Takes over `fd` and `tls`, which may be NULL. The client frees itself. */
void client_open(struct worker *worker, int fd, struct tls *tls, uint64_t id);

/* The client of an entry in net.connections. */
static inline struct client *client_of(struct list *link)
{
    return CONTAINER_OF(link, struct client, connection.link);
}

/* Ends its subscriptions now, runs no more of its commands, and closes it once it has been sent
 * what it is owed. Not for use during fan-out. */
void client_finish(struct client *client);

static inline bool client_is_live(const struct client *client)
{
    return !client->is_finishing && client->connection.state == CONNECTION_OPEN;
}

/* Redis shows a client that has not signed in as the default user. */
static inline const char *client_user_name(const struct client *client)
{
    return client->identity.user ? client->identity.user->name : USER_DEFAULT_NAME;
}

/* By its worker's clock. */
static inline uint64_t client_seconds_since(const struct client *client, uint64_t then_us)
{
    return (client->connection.net->now_us - then_us) / SECOND_US;
}

/* Counts what it holds now towards max-client-memory. */
void client_count_memory(struct client *client);

/* Replies with an error, counts it as `refusal` and returns false if there is no room for `size`
 * more bytes of its names. */
bool client_admit_names(struct client *client, size_t size, enum stat_id refusal);

/* Logs and counts that it is being disconnected. `reason` is our own text. */
void client_note_cut(struct client *client, enum stat_id stat, const char *reason);

/* Where the running command writes its reply, and the confirmations that are sent even with
 * CLIENT REPLY OFF. */
struct reply client_reply(struct client *client);
struct reply client_push(struct client *client);

/* Returns false, and has the command offered again later, if replies are still deferred. */
bool client_await_replies(struct client *client);

/* Puts the client on a list of those who wait for room, and returns false. */
bool client_park(struct client *client, struct list *parked);
void client_resume_parked(struct list *parked);

/* The running command's reply will be written later, between client_begin_reply() and
 * client_end_reply(), which may free the client. Slots are filled in the order they were made. */
struct reply_slot client_defer_reply(struct client *client);
struct reply client_begin_reply(struct client *client, struct reply_slot slot);
void client_end_reply(struct client *client, struct reply_slot slot);

/* Whether the running command's reply can share `slot`, the one made last. */
static inline bool client_extends_slot(const struct client *client, struct reply_slot slot)
{
    return !client->exec_reply && !slot.is_muted && client->reply_mode == REPLIES_ON;
}
