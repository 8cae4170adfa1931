/* A connection that checks and counts deliveries. A wrong one ends the program. */
#pragma once

#include "tests/bench/load/traffic.h"

struct subscriber {
    struct connection connection;
    struct traffic *traffic;
    size_t index;
    size_t group;
    uint64_t *next_serials; /* by publisher */
    uint64_t received;
    size_t frame_left; /* of a delivery whose stamp has been checked */
};

void subscriber_init(struct subscriber *subscriber, struct traffic *traffic, size_t index);
void subscriber_fini(struct subscriber *subscriber);

/* Call once the greeting is answered. */
void subscriber_subscribe(struct subscriber *subscriber);

/* The deliveries that have been published and have not arrived. */
static inline uint64_t subscriber_lag(const struct subscriber *subscriber)
{
    const struct traffic *traffic = subscriber->traffic;
    return traffic->group_sent[subscriber->group] * traffic->copies - subscriber->received;
}
