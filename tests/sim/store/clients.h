/* A few clients on each host, which use its process's session as a worker does. */
#pragma once

#include "tests/sim/store/process.h"

enum workload {
    WORKLOAD_NONE,
    WORKLOAD_MIXED,
    /* In these, each client rests once it has had one reply. */
    WORKLOAD_PUSH,
    WORKLOAD_SURVEY, /* of a whole ledger */
};

struct clients *clients_new(struct world *world);
void clients_free(struct clients *clients);

/* For the server's options, with the clients as its commands. */
const struct store_command *clients_find_command(const void *clients, const struct slice *arguments,
                                                 size_t count);

/* When the host's process has started, and when it has died. */
void clients_connect(struct host *host);
void clients_disconnect(struct host *host);

void clients_set_workload(struct clients *clients, enum workload workload);

/* Whether each client of these hosts has had the reply to a command that it sent since then. */
bool clients_are_served(const struct clients *clients, host_set hosts, uint64_t since_us);

void clients_check_history(const struct clients *clients);
