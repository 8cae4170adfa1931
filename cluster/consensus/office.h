/* The leader's work: it puts the machine's proposals into the log, and says when their replies may
 * go out. */
#pragma once

#include "cluster/consensus/state.h"

/* Call it after anything that Raft has been told. A machine that led is rewound. */
void office_check(struct consensus *consensus);

/* Ends it, as office_check() would. */
void office_end(struct consensus *consensus);

void office_on_proposal(struct consensus *consensus, uint64_t number, struct blob *changes);

/* Takes office, submits proposals, or hands over. */
void office_submit(struct consensus *consensus);

void office_confirm(struct consensus *consensus);

/* Whether it serves, and the log does not end in the middle of a proposal. */
bool office_is_between_proposals(const struct consensus *consensus);
