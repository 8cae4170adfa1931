/* What clients have asked of one queue and were told, and whether that is linearizable. It knows
 * nothing of the product.
 *
 * Every job is unique. A push also adds its job to a ledger that never shrinks, so its reply gives
 * its place among all pushes. That leaves the search little to guess. */
#pragma once

#include "tests/sim/store/world.h"

#define HISTORY_NEVER UINT64_MAX

enum operation_type {
    OPERATION_PUSH,    /* `job`; it learns `pushed` and `length` */
    OPERATION_POP,     /* it learns `job`, which is zero if there was none */
    OPERATION_PEEK,    /* likewise */
    OPERATION_COUNT,   /* it learns `pushed` */
    OPERATION_MEASURE, /* it learns `pushed` and `length` */
};

struct operation {
    enum operation_type type;
    const struct host *host;
    uint64_t job;
    uint64_t pushed; /* jobs in the ledger */
    uint64_t length; /* of the queue */

    uint64_t began_us;
    uint64_t began; /* in the order of all events */
    uint64_t ended; /* HISTORY_NEVER while its outcome is unknown */
    bool is_void;   /* its client knows that it was not applied */
    /* A blocking pop whose node has yet to be told that the store knows of its delivery. If that
     * node has ended, its job may come back to the front at any time. */
    bool may_return;
};

struct history {
    struct world *world;
    struct ring operations; /* in the order they began; a job is its push's place here, plus one */
    uint64_t last_event;
};

void history_init(struct history *history, struct world *world);
void history_fini(struct history *history);

/* Returns its place. */
size_t history_begin(struct history *history, enum operation_type type, const struct host *host);

/* Valid until the next begins. Fill in what it has learned before it ends. */
struct operation *history_at(const struct history *history, size_t place);
void history_end(struct history *history, size_t place);

/* A reply has shown this job at this place of the ledger, counted from one. */
void history_on_ledger(struct history *history, uint64_t job, uint64_t place);

/* Fails the run unless one order of the operations explains every reply. */
void history_check(const struct history *history);
