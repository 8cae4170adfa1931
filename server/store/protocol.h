/* What workers and the store's server say to each other, within a node or in unicasts. The numbers
 * here cross the bus, so they never change.
 *
 * Each worker has a session, and numbers its requests. A request is some commands of one client, as
 * the client sent them, and its response has their replies, as the client gets them. A response to
 * anything that wrote is kept with that write until the worker acknowledges it. So a worker that
 * opens its session again learns exactly which requests were applied, and can send the others
 * again.
 */
#pragma once

#include "common/codec.h"
#include "server/resp/reply.h"

enum message_type {
    MESSAGE_STATUS = 8,     /* between nodes; see tracker/node_status.h */
    MESSAGE_OPEN = 9,       /* u8 whether the session is new */
    MESSAGE_REQUESTS = 10,  /* perhaps none, only to acknowledge */
    MESSAGE_RESPONSES = 11, /* also those that were kept, ahead of MESSAGE_OPENED */
    MESSAGE_OPENED = 12,
    MESSAGE_EXPIRED = 13, /* instead: the store has forgotten the session */
};

struct message_head {
    uint8_t type;
    uint32_t worker;
    uint64_t session;
    uint64_t epoch; /* the server's; it drops what is meant for another */
    /* Kept responses are numbered from 1, and others have zero. A worker gives the last it has had.
     */
    uint64_t serial;
};

enum request_flag {
    REQUEST_ATOMIC = 1 << 0,    /* a transaction: all of it is run, or nothing */
    REQUEST_MAY_BLOCK = 1 << 1, /* its last command; otherwise that times out at once */
    REQUEST_UNREAD = 1 << 2,    /* nobody will read the replies, so skip what only reads */
    REQUEST_RESP3 = 1 << 3,
    REQUEST_RESTRICTED = 1 << 4, /* show only the keys that `globs` match */
    REQUEST_UNDO = 1 << 5,   /* undo a command, whose reply has been added as its last argument */
    REQUEST_CANCEL = 1 << 6, /* no request, but word that the one with this number may not block */
    /* These two and `channel_globs` are for scripts. */
    REQUEST_ADMIN = 1 << 7,
    REQUEST_ANY_CHANNEL = 1 << 8,
    /* A transaction that has messages or subscriptions of its own, among which its scripts' belong.
     */
    REQUEST_OWN_MESSAGES = 1 << 9,
    /* For a job that could not be written at once. In the place of commands, the first has the
     * response that brought it, and the others a u64: that response's number. */
    REQUEST_HOLD = 1 << 10,
    REQUEST_RELEASE = 1 << 11,
    REQUEST_RETURN = 1 << 12, /* to its key */
};

struct wire_request {
    uint64_t number;
    unsigned flags;
    struct slice globs;
    struct slice commands;
    struct slice watches; /* of a transaction; see keys/watch.h */
    struct slice channel_globs;
};

enum response_flag {
    RESPONSE_BLOCKED = 1 << 0,   /* at the next command, so another response will follow */
    RESPONSE_WOKEN = 1 << 1,     /* this is that other one */
    RESPONSE_TIMED_OUT = 1 << 2, /* the last reply says so */
    RESPONSE_REFUSED = 1 << 3,   /* nothing of a transaction was run, and the one reply says why */
    RESPONSE_ABORTED = 1 << 4,   /* likewise, with no reply, since a watched key has changed */
};

/* What the client's own node counts. */
struct job_counts {
    uint32_t pushed;
    uint32_t popped;
    uint32_t refused;
};

struct wire_response {
    uint64_t number;
    unsigned flags;
    struct job_counts counts;
    /* One encode_bytes() for each of the first few commands. The others were not run. */
    struct slice replies;
    /* If not empty, what the blocked command is to be if it is sent again: XREAD with ids for `$`.
     */
    struct slice blocked_command;
    /* If not empty, the blocking pop whose job is in the last reply. The worker acknowledges that
     * as soon as it has written it to the client. If it ends before that, the job goes back. */
    struct slice pop;
};

/* The worker's to deal with. The server passes over a local command with an empty reply. */
enum command_mark {
    MARK_LOCAL = 1 << 0,
    MARK_MUTED = 1 << 1,
    MARK_WATCH = 1 << 2, /* its reply is for the worker to read */
};

struct wire_command {
    uint8_t marks;
    uint8_t database;
    uint32_t count;
    struct slice arguments; /* one encode_bytes() for each */
};

/* Room for a command's arguments. Zeroed at first; free `each` at the end. */
struct argument_list {
    struct slice *each;
    size_t capacity;
};

#define MESSAGE_HEAD_SIZE (1 + sizeof(uint32_t) + 3 * sizeof(uint64_t))

void message_put_head(char *at, struct message_head head);
void message_put_request(struct buffer *out, const struct wire_request *request);
void message_put_response(struct buffer *out, const struct wire_response *response);
void message_put_command(struct buffer *out, unsigned marks, unsigned database,
                         const struct slice *arguments, size_t count);

/* The command that undoes `command`, which has had `reply`, in a REQUEST_UNDO. */
void message_put_undo(struct buffer *out, struct slice command, struct slice reply);

/* Each takes one item off the front, and returns false at the end or at a malformed one. */
bool message_next_head(struct slice *rest, struct message_head *head);
bool message_next_request(struct slice *rest, struct wire_request *request);
bool message_next_response(struct slice *rest, struct wire_response *response);
bool message_next_command(struct slice *rest, struct wire_command *command);
bool message_next_item(struct slice *rest, struct slice *item);

/* Returns them in `list`, or NULL if they are malformed or none. */
const struct slice *message_split_arguments(const struct wire_command *command,
                                            struct argument_list *list);
