/* One worker's side of protocol.h: sends its requests to the store's server, wherever that is, and
 * sees to it that each is applied once. It does no I/O, and takes the time as an argument.
 *
 * Requests are not ordered among each other, so a client has one under way at a time. */
#pragma once

#include "common/blob.h"
#include "common/list.h"
#include "common/map.h"
#include "server/store/protocol.h"

/* How long requests wait, from the start of an outage. */
#define SESSION_PATIENCE_US (5 * SECOND_US)

enum route_state {
    ROUTE_AWAY,
    ROUTE_READY,
    ROUTE_REFUSED, /* there is no point in waiting */
};

/* The way to the server, as the node's leader tracker sees it. */
struct route {
    enum route_state state;
    uint64_t id; /* of one epoch of one server, reached in one unbroken line; zero for none */
    uint64_t epoch;
    char error[512]; /* the reply for a command that it cannot take */
};

struct outage {
    const char *error;
    bool is_final;   /* waiting will not end it */
    bool is_overdue; /* it has lasted for SESSION_PATIENCE_US */
};

struct store_request;

/* Each may submit requests, and withdraw its own. */
struct request_handlers {
    /* It is about to be sent, perhaps again: fill in all but the number. With false it is not, and
     * is the owner's again. */
    bool (*fill)(struct store_request *request, struct wire_request *wire);
    /* Unless the response says that it is blocked, the request is the owner's again. */
    void (*on_response)(struct store_request *request, const struct wire_response *response);
    /* Optional. Comes now and then while there is no way to the server. */
    void (*on_outage)(struct store_request *request, const struct outage *outage);
    /* It is the owner's again. If it was sent, it may or may not have been applied. */
    void (*on_lost)(struct store_request *request);
};

/* Zeroed at first but for `handlers`, and the session's from session_submit() on. */
struct store_request {
    const struct request_handlers *handlers;
    struct list link;
    uint64_t number;  /* not zero while it is sent, and so may have been applied */
    bool was_delayed; /* by an outage, or by a change of server */
};

struct session_options {
    uint32_t worker;
    uint64_t id; /* random; the next few numbers are used too */
    void *context;
    /* The message is only borrowed. */
    void (*send)(void *context, uint64_t route_id, struct blob *message);
};

struct session {
    struct session_options options;
    enum {
        SESSION_CLOSED,
        SESSION_OPENING,
        SESSION_OPEN,
    } stage;
    bool is_new;
    struct route route;
    uint64_t unready_us; /* since when */
    uint64_t swept_us;

    struct list waiting;
    struct list sent;
    struct map by_number;
    uint64_t last_number;
    struct buffer cancels;      /* as requests, for the next message */
    uint64_t serial;            /* of the last kept responses */
    size_t unacknowledged_size; /* of those */
};

void session_init(struct session *session, const struct session_options *options, uint64_t now_us);

/* Gives up on every request. The session stays usable, and holds no memory. */
void session_abort(struct session *session);

bool session_is_idle(const struct session *session);

/* Whether time alone can change something, so that session_advance() should be called now and then.
 */
bool session_needs_ticks(const struct session *session);

/* Whether session_advance() has something to do right now. */
bool session_has_work(const struct session *session);

void session_submit(struct session *session, struct store_request *request);

/* Likewise, but ahead of those that have not been sent yet. */
void session_submit_first(struct session *session, struct store_request *request);

/* The next that will be sent, or NULL. */
const struct store_request *session_first_waiting(const struct session *session);

/* Takes back a request that is not sent. */
void session_withdraw(struct store_request *request);

/* Takes back one that changes nothing, sent or not. Its response is passed over. */
void session_abandon(struct session *session, struct store_request *request);

/* If it is sent, it may no longer block. Its response still comes. */
void session_cancel(struct session *session, const struct store_request *request);

void session_set_route(struct session *session, const struct route *route, uint64_t now_us);

/* One that came by the present route. */
void session_on_message(struct session *session, struct slice message);

/* Sends what it can, and tells requests of an outage. */
void session_advance(struct session *session, uint64_t now_us);
