/* Runs a member's calls here, each once and in order, and tells it how far we are. */
#pragma once

#include "cluster/state.h"

void intake_on_update(struct cluster *cluster, struct member *member,
                      const struct wire_update *update);

void intake_on_answer(struct cluster *cluster, struct member *member, struct cluster_ticket ticket,
                      struct slice answer);

/* Mails our progress, unless an answer has already said as much. */
void intake_report(struct cluster *cluster, struct member *member);

/* Some of the member's calls up to `until_us` cannot be accounted for. */
void intake_report_loss(struct cluster *cluster, struct member *member, uint64_t until_us);

/* The member is going: whatever it settled and we lack is lost. */
void intake_close(struct cluster *cluster, struct member *member);
