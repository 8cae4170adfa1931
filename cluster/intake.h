/* Runs a member's calls here, each once and in order, and tells it how far we are. */
#pragma once

#include "cluster/state.h"

/* `sent_us` is the earliest that the update can have been sent, on our clock. */
void intake_on_update(struct cluster *cluster, struct member *member,
                      const struct wire_update *update, uint64_t sent_us);

void intake_on_answer(struct cluster *cluster, struct member *member, struct cluster_ticket ticket,
                      struct slice answer);

/* Mails our progress, unless an answer has already said as much. */
void intake_report(struct cluster *cluster, struct member *member);

/* Calls made up to `until_us` cannot be accounted for. */
void intake_report_loss(struct cluster *cluster, uint64_t until_us);
