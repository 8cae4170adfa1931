/* Finds out when TCP has had all acknowledged that was sent on a connection up to some moment. */
#pragma once

#include "server/net/connection.h"

/* Zeroed at first. */
struct receipt {
    uint64_t end;
    bool is_unsealed;      /* `end` counts bytes that go into TLS, not yet those that come out */
    uint64_t acknowledged; /* as last seen, which spares an idle connection the system call */
};

/* Asks about what has been sent so far, in place of any earlier question. */
void receipt_ask(struct receipt *receipt, const struct connection *connection);

bool receipt_has_come(struct receipt *receipt, const struct connection *connection);
