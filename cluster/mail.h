/* A reliable stream of messages each way between us and one member. It travels in the notes of
 * updates, so a short answer rides on a frame that is leaving anyway. */
#pragma once

#include "cluster/state.h"

void mail_init(struct mail *mail);
void mail_fini(struct mail *mail);

/* Takes a reference to `body`. */
void mail_post(struct cluster *cluster, struct mail *mail, uint64_t tag, struct blob *body);

/* The bytes that the member has not acknowledged. */
size_t mail_backlog(const struct mail *mail);

/* Whether a broadcast would carry all of it. */
bool mail_fits_broadcast(const struct mail *mail);

/* Whether the direct link should carry some now, or an acknowledgement that cannot wait for a
 * heartbeat. */
bool mail_is_due(const struct mail *mail);

/* The mail and its acknowledgement for a note that will go on a link of `kind`.
 * The bytes are put in `scratch`. */
struct wire_mail mail_take(struct mail *mail, enum link_kind kind, struct buffer *scratch);

/* The acknowledgement alone. */
struct wire_mail mail_take_ack(struct mail *mail);

void mail_on_ack(struct cluster *cluster, struct mail *mail, uint64_t acked);

/* Starts again from what is acknowledged: now, or if that has stood still for a while. */
void mail_resend(struct cluster *cluster, struct mail *mail);
void mail_tick(struct cluster *cluster, struct mail *mail);

size_t mail_memory(const struct mail *mail);
