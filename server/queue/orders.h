/* Ties one worker's desk to its clients: their timeouts, their replies, and their leaving. */
#pragma once

#include "server/client/replies.h"
#include "server/queue/desk.h"

struct queue;

struct orders {
    struct client_set *clients;
    struct queue *queue;
    struct desk desk;
    struct list paused; /* clients that wait for room */
    uv_timer_t tick;

    /* Scratch space for an operation's names and values, and for the whole of it. */
    struct buffer items;
    struct buffer encoded;
};

/* `index` is the worker's. */
void orders_init(struct orders *orders, struct client_set *clients, struct queue *queue,
                 uint32_t index);

/* Gives up on all that is not done. The desk stays usable. */
void orders_abort(struct orders *orders);

void orders_set_route(struct orders *orders, const struct route *route);

/* The desk must be idle. The memory is in use until the loop has ended. */
void orders_close(struct orders *orders);

/* Returns true if the client may place an order now. If not, it is resumed when it may. */
bool orders_admit(struct orders *orders, struct client *client);

/* Each defers the running command's reply. A timeout of zero is for ever. */
void orders_place(struct orders *orders, struct client *client, const struct operation *operation);
void orders_place_blocking(struct orders *orders, struct client *client,
                           const struct operation *operation, uint64_t timeout_ms);

/* Must complete the reply. */
typedef void orders_callback(void *context, struct pending_reply *reply, struct outcome outcome);

/* For a transaction's encoded operations. */
void orders_place_together(struct orders *orders, struct client *client, struct slice operations,
                           orders_callback *then, void *context);

/* The client will take no more jobs, if it is waiting for one. */
void orders_abandon(struct client *client);

/* Whether `user` has the right to the lists that the client is waiting on, if any. */
bool orders_may_wait(const struct client *client, const struct user *user);

/* Writes and counts one operation's result. */
void orders_reply(struct client *client, struct reply reply, const struct operation *operation,
                  struct result result);

/* Call it at the end of each turn. */
void orders_advance(struct orders *orders);

/* Whether orders_advance() has something to do right now. */
bool orders_have_work(const struct orders *orders);

bool orders_are_idle(const struct orders *orders);
