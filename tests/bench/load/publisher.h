/* A connection that sends one prebuilt pipeline over and over, with new stamps. */
#pragma once

#include "tests/bench/load/traffic.h"

struct publisher {
    struct connection connection;
    struct traffic *traffic;
    size_t next_route;
    uint64_t *next_serials; /* by group */
    uint64_t pipelines_sent;
};

void publisher_init(struct publisher *publisher, struct traffic *traffic, size_t index);
void publisher_fini(struct publisher *publisher);

/* Call only when no reply is due. Deliveries are timed from `time_ns`. */
void publisher_send(struct publisher *publisher, uint64_t time_ns);
