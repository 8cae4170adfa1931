/* The server's open sessions and their requests, and the way out for responses. Private to the
 * server. */
#pragma once

#include "server/store/server.h"

struct server_session {
    struct list link;
    struct message_head head; /* for its messages; the serial is that of the last kept */
    uint64_t peer;
    uint64_t acknowledged;
    struct list requests;
    /* The responses of this turn, behind room for a head. */
    struct buffer kept;
    struct buffer others;
};

struct server_request {
    struct server_session *session;
    struct list session_link;
    struct list link;       /* in `runnable` or `deferred` */
    struct waiter *waiter;  /* while it is blocked */
    struct wire_request is; /* its commands are those that have not been run */
    struct blob *blob;      /* that holds them */
    bool has_waited_for_room;
};

void sessions_on_open(struct server *server, uint64_t peer, struct message_head head,
                      struct slice body);
void sessions_on_requests(struct server *server, uint64_t peer, struct message_head head,
                          struct slice body, struct blob *message);
void sessions_on_peer(struct server *server, uint64_t peer, enum peer_state state);
bool sessions_is_open(const struct server *server, uint64_t id);
bool sessions_is_absent(const struct server *server, const struct server_session *session);

/* With `is_kept`, the response is stored in this transaction. */
void sessions_respond(struct server *server, struct server_session *session,
                      const struct wire_response *response, bool is_kept);
void sessions_free_request(struct server *server, struct server_request *request);

/* Before the commit: stores the turn's responses, and lines them up. */
void sessions_seal(struct server *server);

/* Those that are lined up, as far as they need wait no more. */
void sessions_send_responses(struct server *server);
void sessions_drop_responses(struct server *server);

void sessions_close_all(struct server *server);
