/* The cluster's network, on NNG's bus protocol: an inbox socket that only listens, one socket for
 * all broadcast links, and a socket for each direct link. docs/nng.md lists the traps that shape
 * it. Use it from the loop's thread. */
#pragma once

#include <uv.h>

#include "cluster/bus_tls.h"
#include "cluster/cluster.h"

struct bus;

/* Starts NNG's threads, which inherit the caller's signal mask. */
struct bus *bus_new(uv_loop_t *loop, struct log *log);

/* For cluster_options. */
struct cluster_network bus_network(struct bus *bus);

/* Turns TLS on before bus_start(), or afterwards replaces the certificates of connections to come.
 * It takes a reference to the context, which is one of bus_tls_prepare(). */
void bus_use_tls(struct bus *bus, SSL_CTX *context);

/* Listens, and reports all that happens to `cluster`. Logs the cause and returns -EIO if it can't.
 */
int bus_start(struct bus *bus, struct cluster *cluster, const struct address *address);

/* Notices failed dials, closed pipes and late greetings. Call it every cluster_tick_us(). */
void bus_tick(struct bus *bus);

/* Free the cluster first, and the bus after its loop has ended. */
void bus_close(struct bus *bus);
void bus_free(struct bus *bus);
