/* What consensus and its state machine say to each other. They may be on different threads, and
 * each takes what the other says in order.
 *
 * The machine is a set of records. Changes put and delete whole records, so applying some again
 * does no harm, and they may be joined or cut anywhere. A position is opaque to the machine, which
 * stores it with the records. */
#pragma once

#include "common/blob.h"

/* Each says what it makes of `number`, `data` and `position`. */
enum machine_event_type {
    /* To the machine. Each of the first three is answered by one MACHINE_OPENED. */
    MACHINE_REWIND,  /* stop leading, and drop all that is not durable */
    MACHINE_FOUND,   /* make what you hold the start of a replicated store, at this position */
    MACHINE_INSTALL, /* the refill is complete, at this position, and replaces what you hold */
    MACHINE_APPLY,   /* committed changes; with a position unless more must follow */
    MACHINE_LEAD,    /* in this term; you have every entry */
    MACHINE_CONFIRM, /* the proposals up to this number, which brings you to this position */
    MACHINE_READ,    /* some records after the cursor in `data`, for this number */
    MACHINE_REFILL,  /* changes for a new set of records, beside the present one */
    MACHINE_DISCARD, /* the refill */

    /* From the machine. */
    MACHINE_OPENED,   /* as `number`, a machine_contents; the position, if it is replicated */
    MACHINE_STORED,   /* this position is durable */
    MACHINE_TAKEN,    /* this number of bytes, of those to apply or to refill with */
    MACHINE_PROPOSAL, /* with this number; changes that it has made, or none if it has only read */
    MACHINE_RECORDS,  /* for that number, as changes; as `position`, the next cursor, or nothing */
    MACHINE_FAILED,   /* it does nothing more until it is rewound */
};

enum machine_contents {
    MACHINE_IS_UNUSABLE,
    MACHINE_IS_EMPTY,
    MACHINE_HAS_STORE,
};

/* The blobs may be NULL, and are only borrowed. */
struct machine_event {
    enum machine_event_type type;
    uint64_t number;
    struct blob *data;
    struct blob *position;
};
