/* One worker's side of the work queues: sends its clients' orders to the service, wherever that is,
 * and decides their fate while it is away. It does no I/O, and takes the time as an argument.
 *
 * One request is under way at a time, and the next gathers meanwhile. That keeps orders in order
 * through every retry, and lets those that arrive together share a commit. */
#pragma once

#include "common/blob.h"
#include "common/list.h"
#include "common/map.h"
#include "server/queue/message.h"

/* How long an order waits for a queue node that is away. */
#define DESK_PATIENCE_US (5 * SECOND_US)

enum route_state {
    ROUTE_AWAY,
    ROUTE_READY,
    ROUTE_REFUSED, /* there is no point in waiting */
};

/* The way to the service, as the node's router sees it. */
struct route {
    enum route_state state;
    uint64_t id; /* of one epoch of one service, reached in one unbroken line; zero for none */
    uint64_t epoch;
    bool last_ended_cleanly; /* what the route before left unanswered was not applied */
    char error[512];         /* the reply for an order that it cannot take */
};

/* The caller's, from desk_place() until on_done. Set the first fields and zero the rest. */
struct order {
    enum order_kind kind;
    struct slice operations;
    bool is_behind; /* its client has earlier orders that are not done */

    enum {
        ORDER_WAITING,
        ORDER_SENT,
        ORDER_PARKED
    } stage;
    bool is_internal;
    bool is_expired;
    bool is_abandoned;
    uint64_t ticket;
    uint64_t placed_us;
    struct list link;
};

struct desk_handlers {
    /* The request is only borrowed. */
    void (*send)(void *context, uint64_t route_id, struct blob *request);
    /* Never OUTCOME_PARKED. It may place orders and put jobs back. */
    void (*on_done)(void *context, struct order *order, struct outcome outcome);
    /* The order was sent and its client cannot be kept waiting any longer, so disconnect it.
     * This may come more than once, and on_done still follows. */
    void (*on_overdue)(void *context, struct order *order);
};

struct desk {
    const struct desk_handlers *handlers;
    void *context;
    uint32_t index;

    struct route route;
    uint64_t unready_us; /* since when */
    uint64_t swept_us;
    uint64_t last_ticket;
    struct list waiting;
    struct list sent;
    struct list parked;
    struct list dropped; /* never to be sent: abandoned, or out of time */
    struct map parked_by_ticket;
    size_t weight; /* of the plain orders that are not done */
};

void desk_init(struct desk *desk, uint32_t index, const struct desk_handlers *handlers,
               void *context);

/* Ends every order with OUTCOME_UNKNOWN, and returns the number of jobs that it had yet to put
 * back. The desk stays usable. */
size_t desk_abort(struct desk *desk);

bool desk_is_idle(const struct desk *desk);
bool desk_has_room(const struct desk *desk);

/* Whether time alone can change something, so that desk_advance() should be called now and then. */
bool desk_needs_ticks(const struct desk *desk);

/* Whether desk_advance() has something to do right now. */
bool desk_has_work(const struct desk *desk);

void desk_place(struct desk *desk, struct order *order, uint64_t now_us);

/* A blocking order's time is up. It is still tried once if it has not been. */
void desk_expire(struct desk *desk, struct order *order);

/* A blocking order's client has gone. on_done comes later, and may bring a job. */
void desk_abandon(struct desk *desk, struct order *order);

/* Returns the jobs that `operations` took, if any, to where they were. */
void desk_put_back(struct desk *desk, struct slice operations, struct slice results);

/* Returns the number of jobs that it was putting back by a route that is lost. They are not sent
 * again, since that might make two of each. */
size_t desk_set_route(struct desk *desk, const struct route *route, uint64_t now_us);

/* An answer or a wake that came by the present route. */
void desk_on_message(struct desk *desk, struct slice message);

/* Sends the next request if it can, and gives up on what has waited too long. */
void desk_advance(struct desk *desk, uint64_t now_us);
