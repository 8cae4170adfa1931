/* One client's socket, with what it has sent and not been used yet, and what it is owed. It knows
 * nothing of the protocol. An idle connection holds no buffer.
 *
 * Any function may close any connection, but the memory stays valid until on_closed, which comes
 * from the loop. Sending on a closed connection does nothing. */
#pragma once

#include "common/address.h"
#include "server/net/net.h"
#include "server/net/tls.h"

enum connection_state {
    CONNECTION_OPEN,
    CONNECTION_FLUSHING,  /* input is thrown away; what it is owed is still written */
    CONNECTION_LINGERING, /* all is written; closing now could reset it before it has read that */
    CONNECTION_CLOSED,
};

struct connection {
    struct outbox outbox;
    struct net *net;
    struct tls *tls; /* NULL for plain TCP */
    int fd;
    int watched_events;
    enum connection_state state;
    bool is_paused;
    bool is_offering;  /* requests may be pointing into `input` */
    bool is_choked;    /* paused or throttled, and with enough input for now */
    bool is_throttled; /* it waits for its turn to send more of a large request */
    bool has_hung_up;  /* the peer will send no more */
    bool has_ended;    /* and all that it sent has been read */
    bool is_blocked;   /* the socket takes no more for now */
    bool is_broken;    /* a write failed, but what the peer sent before may still be read */
    bool is_congested; /* it has a large backlog, and is working it off */
    bool awaits_room;
    bool awaits_proxy_header;
    bool reads_ahead;    /* the owner sets this to have input read even during a pause */
    bool awaits_close;   /* the owner sets this to linger until the peer closes in turn */
    bool was_read_out;   /* it did so after our close, so it has read all that it was sent */
    size_t excused_size; /* of one large reply, which does not count against the outbox's limit */
    uint64_t read_us;
    uint64_t written_us;
    uint64_t sealed_bytes;      /* taken from the outbox for TLS so far */
    uint64_t flushed_bytes;     /* of those, that have gone to the socket too */
    uint64_t transmitted_bytes; /* when it was closed */
    uint64_t read_bytes;
    uint64_t written_bytes;
    union socket_address remote;

    struct buffer input;
    size_t input_used;
    uint64_t upload_turn;
    size_t input_memory; /* these three as they were last counted */
    size_t owner_memory;
    size_t name_memory;

    struct list link;
    struct list write_link;
    struct list resume_link;
    struct list watch_link;
    uv_poll_t poll;
};

/* Takes over `fd`, a non-blocking socket, and `tls`, which may be NULL. */
void connection_open(struct connection *connection, struct net *net, int fd, struct tls *tls);

/* Closes it once what it is owed has been written. */
void connection_finish(struct connection *connection);

/* Closes it at once. */
void connection_close(struct connection *connection);

/* Closes it for passing a limit. */
void connection_cut(struct connection *connection, enum stat_id limit);

/* No input is offered from a pause until a resume, which takes effect later in the turn. */
void connection_pause(struct connection *connection);
void connection_resume(struct connection *connection);

/* Likewise, but ahead of those that have been resumed so far. */
void connection_resume_first(struct connection *connection);

/* Whether what is sent now has a chance of arriving. */
static inline bool connection_is_sending(const struct connection *connection)
{
    return connection->state == CONNECTION_OPEN && !connection->is_broken;
}

/* Whether its outbox is clear of the limit, by more than the replies of a few commands. */
static inline bool connection_has_room(const struct connection *connection)
{
    size_t limit = connection->net->max_outbox_size;
    return connection->outbox.size < limit - MIN(limit / 2, MIB);
}

/* The same. If it has none, on_room comes when it has, unless it is closed first. */
static inline bool connection_await_room(struct connection *connection)
{
    connection->awaits_room = !connection_has_room(connection);
    return !connection->awaits_room;
}

/* How many bytes have entered its outbox. */
static inline uint64_t connection_sent(const struct connection *connection)
{
    return connection->outbox.size +
           (connection->tls ? connection->sealed_bytes : connection->written_bytes);
}

/* How many of those have left this machine, at least. Once it is closed, how many had by then. */
uint64_t connection_transmitted(const struct connection *connection);

void connection_send_slowly(struct connection *connection, struct slice head, struct slice body);

/* Sends `head` and `body` as one message, with the next round of pushes. Cuts the connection if its
 * outbox is full. */
static inline void connection_send(struct connection *connection, struct slice head,
                                   struct slice body)
{
    if (!outbox_try_append(&connection->outbox, head, body))
        connection_send_slowly(connection, head, body);
}

/* The same without copying `body`, which lies in `shared`. */
void connection_send_shared(struct connection *connection, struct slice head,
                            struct shared_buffer *shared, struct slice body);

/* Like connection_send(), but written in this turn. Empties `reply`, and takes over its memory if
 * it is large. */
void connection_reply(struct connection *connection, struct buffer *reply);

/* Declares how much the owner holds on this client's behalf, in buffers and in names, to count
 * towards the memory limit. */
void connection_charge(struct connection *connection, size_t owner_memory, size_t name_memory);

size_t connection_memory(const struct connection *connection);

/* The bytes in its socket that TCP has not had acknowledged; none if that cannot be found out. */
size_t connection_unacknowledged(const struct connection *connection);

/* The client that a trusted proxy has named, or else the peer. */
struct address connection_remote(const struct connection *connection);
struct address connection_local(const struct connection *connection);

/* The rest is for server/net/ alone. */

void connection_read(struct connection *connection);
void connection_drop_input(struct connection *connection);
void connection_write(struct connection *connection);
void connection_on_hang_up(struct connection *connection);
void connection_check_abandoned(struct connection *connection);
void connection_on_resumed(struct connection *connection);
void connection_on_watch(struct connection *connection);
void connection_check_congestion(struct connection *connection);
void connection_expect_proxy_header(struct connection *connection);
void connection_read_proxy_header(struct connection *connection);
void connection_check_proxy_deadline(struct connection *connection);

/* Asks the loop for the events that the connection's state calls for. */
void connection_update_events(struct connection *connection);
