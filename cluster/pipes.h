/* The connections to our inbox. Anyone can open one, so they are few in number and
 * short-lived until a handshake proves whose it is. */
#pragma once

#include "cluster/state.h"

struct pipe {
    struct list link;
    uint64_t id;
    struct address remote;
    uint64_t opened_at;
    struct member *member; /* NULL until proved */
    enum link_kind kind;
};

void pipes_fini(struct cluster *cluster);

void pipes_add(struct cluster *cluster, uint64_t id, const struct address *remote);

/* NULL if unknown. */
struct pipe *pipes_find(const struct cluster *cluster, uint64_t id);

bool pipes_has_any_of(const struct cluster *cluster, const struct member *member);

/* Makes `pipe` the member's pipe of its kind, and closes the one that was. */
void pipes_prove(struct cluster *cluster, struct pipe *pipe, struct member *member,
                 enum link_kind kind);

/* Frees a pipe that the network has closed. */
void pipes_forget(struct pipe *pipe);

/* Closes and frees it. */
void pipes_close(struct cluster *cluster, struct pipe *pipe);
void pipes_close_all_of(struct cluster *cluster, const struct member *member);

void pipes_tick(struct cluster *cluster);
