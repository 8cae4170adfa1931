/* Ties one worker's desk to its clients: their timeouts, their replies, and their leaving. */
#pragma once

#include <uv.h>

#include "server/queue/desk.h"
#include "server/resp/reply.h"

struct client;
struct user;
struct worker;

struct orders {
    struct worker *worker;
    struct desk desk;
    struct list parked; /* clients that wait for room */
    uv_timer_t tick;

    /* Scratch space for an operation's names and values, and for the whole of it. */
    struct buffer items;
    struct buffer encoded;
};

void orders_init(struct orders *orders, struct worker *worker, uint32_t index);

/* Gives up on all that is not done. The desk stays usable. */
void orders_abort(struct orders *orders);

void orders_set_route(struct orders *orders, const struct route *route);

/* The desk must be idle. The memory is in use until the loop has ended. */
void orders_close(struct orders *orders);

/* Returns true if the client may place an order now. If not, it is resumed when it may. */
bool orders_admit(struct orders *orders, struct client *client);

/* Each defers the running command's reply. A timeout of zero is for ever. */
void orders_place(struct client *client, const struct operation *operation);
void orders_place_blocking(struct client *client, const struct operation *operation,
                           uint64_t timeout_ms);

/* For a transaction's encoded operations. `then` writes the reply, if there is to be one. */
void orders_place_together(struct client *client, struct slice operations,
                           void (*then)(struct client *client, struct outcome outcome));

/* The client will take no more jobs, if it is waiting for one. */
void orders_abandon(struct client *client);

/* Whether `user` has the right to the lists that the client is waiting on, if any. */
bool orders_may_wait(const struct client *client, const struct user *user);

/* Writes and counts one operation's result. */
void orders_reply(struct client *client, struct reply reply, const struct operation *operation,
                  struct result result);

/* Call it at the end of each turn. */
void orders_advance(struct orders *orders);
