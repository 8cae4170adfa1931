/* One worker's client connections as a whole: when they are written to, and the memory they hold.
 * connection.h is the single connection. */
#pragma once

#include "common/log.h"
#include "common/loop.h"
#include "common/slice.h"
#include "server/net/hold.h"
#include "server/net/network_list.h"
#include "server/stats/budget.h"

#define NET_READ_SIZE (256 * KIB)

struct connection;

/* How connections reach whoever speaks the protocol on them. */
struct net_handlers {
    /* Returns how much of `input` it has used; the rest is offered again, with what follows. */
    size_t (*on_input)(struct connection *connection, struct slice input);
    /* The peer will send no more. This comes as soon as that is known, even during a pause. */
    void (*on_hang_up)(struct connection *connection);
    /* The peer will send no more, and all that it sent has been offered. */
    void (*on_end)(struct connection *connection);
    /* See connection_await_room(). */
    void (*on_room)(struct connection *connection);
    /* It is about to be closed for passing a limit: STAT_CUT_OUTBOX or STAT_CUT_MEMORY; for
     * the failure of its TLS, STAT_CUT_TLS; or as net_check_stall() says, STAT_CUT_STALL. */
    void (*on_limit)(struct connection *connection, enum stat_id limit);
    /* Its memory is the caller's again. */
    void (*on_closed)(struct connection *connection);
};

struct net {
    /* Set by the caller before net_init(). */
    struct loop *loop;
    const struct net_handlers *handlers;
    struct eviction *eviction;
    struct stats *stats;
    struct budget *budget;
    struct log *log;
    struct network_list trusted_proxies;
    size_t max_outbox_size;
    uint64_t auth_timeout_us;
    unsigned hold_factor; /* pushes wait up to this many times as long as writing them last took */

    char *scratch;        /* NET_READ_SIZE bytes that every connection reads into */
    char *sealed_scratch; /* as many, for TLS records */

    struct list eviction_link;
    struct list connections;
    struct list resumed; /* they have input to offer again */
    struct list replies; /* to be written in this turn */
    struct list pushes;  /* to be written in the next round */
    struct list round;   /* being written, a slice per turn */
    struct list watched; /* closing, congested, throttled or shaking hands: time may change that */

    uint64_t round_cost_us;
    size_t round_writes;
    size_t round_bytes;
    bool was_busy;    /* with replies, since the last round */
    struct hold hold; /* of the next round, or slice */
    uv_timer_t watch_timer;

    uv_timer_t pulse_timer;
    uint64_t pulse_due_us;     /* if it has not fired by then, the loop was stalled */
    uint64_t stalled_until_us; /* new connections may date from that time */
};

void net_init(struct net *net);

/* No connection may be left. The memory is in use until the loop has ended. */
void net_close(struct net *net);

void net_on_stall(struct net *net);

/* After the loop has stood still for a second or more, closes the connections that were given up
 * meanwhile, without running what they had sent: their clients have sent it again elsewhere. */
static inline void net_check_stall(struct net *net)
{
    if (net->loop->now_us > net->pulse_due_us)
        net_on_stall(net);
}

/* Offers resumed connections their input. */
void net_run_resumed(struct net *net);

void net_write_replies(struct net *net);

/* Writes to some of the subscribers, unless it is better to let more gather first.
 * `should_give_way` says that another of our threads is working for us meanwhile. */
void net_write_pushes(struct net *net, bool should_give_way);

/* Whether the loop should turn again without waiting for an event. */
bool net_has_work(const struct net *net);

/* For after buffers have grown: starts an eviction if need be. */
void net_check_memory(struct net *net);

/* Writes all that can be written, and returns the most memory that one connection still holds. */
size_t net_write_all_and_measure(struct net *net);

/* Closes connections of about that size, as long as the limit is passed. */
void net_evict(struct net *net, size_t largest);

/* Has connection_on_watch() called every so often, until it takes the connection off the list. */
void net_watch(struct net *net, struct connection *connection);
