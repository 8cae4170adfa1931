/* Connections to the servers, on one epoll. Any failure of a connection ends the program. */
#pragma once

#include "tests/bench/load/protocol.h"
#include "tests/bench/load/transport.h"

#define MILLISECOND_NS ((uint64_t)1000000)
#define SECOND_NS (1000 * MILLISECOND_NS)
#define NEVER UINT64_MAX

struct loop {
    const struct options *options;
    const struct protocol *protocol;
    struct endpoint servers[OPTIONS_MAX_TEXTS];
    int epoll;
    struct buffer input; /* shared by all connections, so that it stays in the cache */
    size_t replies_due;  /* on all connections */
    uint64_t heard_ns;   /* when the latest input was read */
};

struct connection {
    struct loop *loop;
    struct transport transport;
    struct request request;
    struct slice unsent;
    bool awaits_room;
    size_t replies_due;
    struct reply_reader reader;
    struct buffer unread;

    /* Takes what it can use from `input`; the rest comes again with more behind it. It starts as
     * connection_take_replies(). */
    void (*on_input)(struct connection *, struct slice *input);
};

uint64_t loop_now_ns(void);

void loop_init(struct loop *loop, const struct options *options);
void loop_fini(struct loop *loop);

/* Serves the connections that are ready, waiting for one until `deadline_ns` at most. Returns false
 * if the servers have been silent for longer than the options allow. */
bool loop_turn(struct loop *loop, uint64_t deadline_ns);

/* Turns until every request is answered. */
void loop_await_replies(struct loop *loop);

/* Connects to server number `place`, counting round and round, and sends the greeting. */
void connection_init(struct connection *connection, struct loop *loop, size_t place);
void connection_fini(struct connection *connection);

/* Empties the request and returns it, to be filled. The last one must have been answered. */
struct request *connection_new_request(struct connection *connection);

/* Makes the request a copy of `request`. The last one must have been answered. */
void connection_set_request(struct connection *connection, const struct request *request);

/* Sends the request, which stays as it is, so it can be stamped anew and sent again. */
void connection_send(struct connection *connection);

/* Takes at most `most` replies, and fails if they were not asked for. */
void connection_take_some_replies(struct connection *connection, struct slice *input, size_t most);

void connection_take_replies(struct connection *connection, struct slice *input);
