/* Random clients: they subscribe, publish and leave on whichever nodes are serving. */
#pragma once

#include "tests/sim/sim.h"

struct traffic {
    struct sim *sim;
    unsigned node_count;
    uint64_t pause_us;  /* between actions, at most */
    size_t large_bytes; /* what is left for calls and answers that span frames */
};

enum node traffic_pick_node(struct traffic *traffic);
enum node traffic_pick_other(struct traffic *traffic, enum node node);

/* As a set of seeds. */
unsigned traffic_all_nodes(const struct traffic *traffic);

/* One message, on a node that is serving. */
void traffic_publish(struct traffic *traffic, enum node node, size_t size, size_t answer_size);

/* Lets time pass, with clients at work. */
void traffic_run_ms(struct traffic *traffic, uint64_t duration_ms);
