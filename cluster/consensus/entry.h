/* An entry of the replicated log. The numbers are stored and cross the bus. */
#pragma once

#include "common/codec.h"

enum entry_kind {
    ENTRY_CHANGES = 1, /* for the state machine; it ends any parts before it */
    ENTRY_PART = 2,    /* of changes too large for one entry; void unless ENTRY_CHANGES ends them */
    ENTRY_BARRIER = 3,
    ENTRY_CONFIGURATION = 4,
};

struct entry {
    uint64_t term;
    enum entry_kind kind;
    struct slice data;
};

void entry_encode(struct entry entry, struct buffer *out);

/* Takes one off the front. Returns false, with `rest` as it was, at the end or at a malformed one.
 */
bool entry_next(struct slice *rest, struct entry *entry);
