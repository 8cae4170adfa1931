/* Turns the `peers` setting into the cluster's seeds: every address of every name, looked up again
 * every few seconds, off the loop. */
#pragma once

#include <uv.h>

#include "cluster/cluster.h"

struct resolver;

/* `peers` must outlive the resolver. */
struct resolver *resolver_new(uv_loop_t *loop, struct log *log, struct cluster *cluster,
                              const struct address *peers, size_t count);

/* Describes one of the peers. A name may be that of a whole cluster, or of a node that listens on
 * only one of its addresses, so a member at any of them will do. */
struct cluster_seed_status resolver_peer_status(const struct resolver *resolver, size_t index);

/* Leaves the cluster alone from now on. A lookup under way keeps the loop running until it ends;
 * free the resolver after that. */
void resolver_close(struct resolver *resolver);
void resolver_free(struct resolver *resolver);
