/* A reliable stream of messages each way between us and one member. It travels in the notes of
 * updates, so a short answer rides on a frame that is leaving anyway. */
#pragma once

#include "cluster/state.h"

void mail_init(struct mail *mail);
void mail_fini(struct mail *mail);

void mail_post(struct cluster *cluster, struct member *member, uint64_t tag, struct slice body);

/* The bytes that the member has not acknowledged. */
size_t mail_backlog(const struct mail *mail);

/* Whether the direct link should carry some now. */
bool mail_is_due(const struct mail *mail);

/* Fills in the mail and its acknowledgement for a note that will go on a link of `kind`.
 * The bytes are put in `scratch`. */
void mail_write_note(struct mail *mail, enum link_kind kind, struct wire_note *note,
                     struct buffer *scratch);

void mail_on_ack(struct cluster *cluster, struct mail *mail, uint64_t acked);

/* Whether what has come in should be acknowledged without waiting for a heartbeat. */
bool mail_is_ack_due(const struct mail *mail);

void mail_tick(struct cluster *cluster, struct mail *mail);
