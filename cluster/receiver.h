/* Runs a member's batches here, each once and in order, and tells it how far we are. */
#pragma once

#include "cluster/state.h"

/* `sent_us` is the earliest that the update can have been sent, on our clock. */
void receiver_on_update(struct cluster *cluster, struct member *member,
                        const struct wire_update *update, uint64_t sent_us);

void receiver_on_answer(struct cluster *cluster, struct member *member, struct cluster_batch_id id,
                        struct slice answer);

/* Sends our progress, unless an answer has already said as much. */
void receiver_report(struct cluster *cluster, struct member *member);

/* Batches made up to `until_us` cannot be accounted for. */
void receiver_report_loss(struct cluster *cluster, uint64_t until_us);
