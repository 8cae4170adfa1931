/* What simulated clients ask, as commands, and what the replies say, as operations. */
#pragma once

#include "server/store/protocol.h"
#include "tests/sim/store/history.h"

enum request_type {
    REQUEST_PUSH,
    REQUEST_POP,
    REQUEST_WAIT, /* a pop that may block */
    REQUEST_PEEK,
    REQUEST_COUNT,
    REQUEST_MEASURE,
    REQUEST_SURVEY, /* reads the whole ledger */
};

struct sim_request {
    enum request_type type;
    unsigned queue;
    struct history *history; /* that queue's */
    size_t place;            /* in it */
    unsigned flags;
    struct buffer commands;
};

/* Begins its operation, and writes its flags and commands. The first three fields must be set. */
void request_begin(struct sim_request *request, const struct host *host);

/* Ends its operation. It fails the run if the replies are not of the right form. */
void request_end(struct sim_request *request, struct slice replies);
