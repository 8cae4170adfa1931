/* A reliable channel: a stream of messages each way between us and one member. It travels in the
 * peer headers of updates, so a short answer rides on a frame that is leaving anyway. */
#pragma once

#include "cluster/state.h"

void reliable_init(struct reliable_channel *channel);
void reliable_fini(struct reliable_channel *channel);

/* Takes a reference to `body`. */
void reliable_send(struct cluster *cluster, struct reliable_channel *channel, uint64_t tag,
                   struct blob *body);

/* The bytes that the member has not acknowledged. */
size_t reliable_backlog(const struct reliable_channel *channel);

/* Whether a broadcast would carry all of it. */
bool reliable_fits_broadcast(const struct reliable_channel *channel);

/* Whether the direct link should carry some now, or an acknowledgement that cannot wait for a
 * heartbeat. */
bool reliable_is_due(const struct reliable_channel *channel);

/* What is due, and the acknowledgement, for a peer header that will go on a link of `kind`.
 * The bytes are put in `scratch`. */
struct wire_channel reliable_take(struct reliable_channel *channel, enum link_kind kind,
                                  struct buffer *scratch);

/* The acknowledgement alone. */
struct wire_channel reliable_take_ack(struct reliable_channel *channel);

void reliable_on_ack(struct cluster *cluster, struct reliable_channel *channel, uint64_t acked);

/* Starts again from what is acknowledged: now, or if that has stood still for a while. */
void reliable_resend(struct cluster *cluster, struct reliable_channel *channel);
void reliable_tick(struct cluster *cluster, struct reliable_channel *channel);

size_t reliable_memory(const struct reliable_channel *channel);
