/* Answers the requests of a copy that is being refilled; see refill.h. Each request says all that
 * is needed, so any copy can take over from another. */
#pragma once

#include "cluster/consensus/state.h"

void source_on_request(struct consensus *consensus, struct peer *peer,
                       const struct consensus_message *request);
void source_on_records(struct consensus *consensus, struct machine_event records);

/* Has the machine read, and sends what is committed. */
void source_advance(struct consensus *consensus);

/* The machine has gone back, so what it has read does not count. */
void source_on_rewind(struct consensus *consensus);
