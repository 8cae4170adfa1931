/* Bounds the connections that NNG has accepted, but that have yet to finish its greeting. It tells
 * us nothing of them, takes any number, and with TLS waits for each for ever. There is one list for
 * the process, and it is safe from any thread. */
#pragma once

#include "common/address.h"
#include "common/base.h"

/* For each descriptor of NNG's, when it is made and before it is closed. */
void bus_greetings_add(int descriptor);
void bus_greetings_remove(int descriptor);

/* The connection from there has become a pipe. */
void bus_greetings_finish(const struct address *remote);

/* Whether it is a connection that we dialed, or one that has greeted. */
bool bus_greetings_are_past(int descriptor);

/* Ends those that have waited too long. `elapsed_us` is the time since the last call. */
void bus_greetings_tick(uint64_t elapsed_us);
