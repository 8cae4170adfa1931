/* The bus as NNG provides it over TCP. A link keeps its frames in order, but silently drops what
 * does not fit its queue, and links overtake each other. Closing does not flush. */
#pragma once

#include "tests/sim/world.h"

struct link;

struct recorded_frame {
    enum node from;
    struct blob *frame;
};

struct cluster_network network_for(struct process *process);

struct link *network_dial(struct process *from, uint64_t id, enum link_kind kind,
                          const struct address *address);
void network_send(struct link *link, struct blob *frame);
bool network_is_open(const struct link *link);

/* Closes every connection to and from a process that has ended. */
void network_unplug(struct process *process);

/* Whether a dial gets no answer at all, not even a refusal. */
bool network_is_silent(const struct sim *sim, const struct address *address);

/* Lets what a cut route or a frozen process held up move again, if it now can. */
void network_resume(struct sim *sim);

/* Whether none of the links that the process holds is backing off or has a slow frame on it. */
bool network_is_clear(const struct process *process);

void network_fini(struct sim *sim);
