/* What desks and the service say to each other, within a node or in letters across the bus. The
 * numbers here cross the bus, so they never change.
 *
 * A desk sends a request: a run of orders, each a run of operations that are applied as one step.
 * The service answers with the outcomes of the first few or all. An order that has to wait for a
 * job is parked, and its outcome comes later in a wake. */
#pragma once

#include "common/codec.h"
#include "server/queue/store/lists.h"

enum message_type {
    MESSAGE_STANCE = 0,  /* between routers; see router.c */
    MESSAGE_REQUEST = 1, /* the epoch, then orders */
    MESSAGE_ANSWER = 2,  /* outcomes */
    MESSAGE_WAKE = 3,    /* the ticket, then an outcome */
};

struct message_head {
    uint8_t type;
    uint32_t desk;   /* the index of its worker */
    uint64_t number; /* the epoch or the ticket */
};

enum order_kind {
    ORDER_PLAIN = 0,
    ORDER_BLOCKING = 1, /* one pop or move, parked if there is nothing to take */
    ORDER_CANCEL = 2,   /* wakes the parked order with this ticket, empty-handed */
};

struct wire_order {
    uint8_t kind;
    uint64_t ticket;
    struct slice operations;
};

enum outcome_kind {
    OUTCOME_APPLIED = 0, /* `bytes` has a result for each operation */
    OUTCOME_REFUSED = 1, /* nothing was applied, and `bytes` is the error reply's text */
    OUTCOME_PARKED = 2,
    OUTCOME_UNKNOWN = 3, /* never sent: what a desk concludes when the service is lost */
};

struct outcome {
    uint8_t kind;
    struct slice bytes;
};

/* With what each reads from an operation. `names` and `values` are runs of encode_bytes(). */
enum operation_code {
    OPERATION_PUSH = 0,     /* name, values, to */
    OPERATION_POP = 1,      /* name, from */
    OPERATION_POP_MANY = 2, /* name, from, count */
    OPERATION_POP_ANY = 3,  /* names, from */
    OPERATION_MOVE = 4,     /* two names, from, to */
    OPERATION_REMOVE = 5,   /* name, value, count */
    OPERATION_LENGTH = 6,   /* name */
    OPERATION_RANGE = 7,    /* name, start, stop */
    OPERATION_INDEX = 8,    /* name, start, and a count of 1 if the index was no integer */
    OPERATION_TRIM = 9,     /* name, start, stop */
    OPERATION_DELETE = 10,  /* names */
    OPERATION_EXISTS = 11,  /* names */
    OPERATION_TYPE = 12,    /* name */
    OPERATION_SCAN = 13,    /* start as the cursor, count, patterns as the values */
    /* These two undo a pop and a move whose client has gone, and are never refused. */
    OPERATION_UNPOP = 14,  /* name, values, from */
    OPERATION_UNMOVE = 15, /* two names, value, from, to */
};

struct operation {
    uint8_t code;
    uint8_t database;
    uint8_t from; /* both are an enum list_end */
    uint8_t to;
    int64_t start;
    int64_t stop;
    int64_t count;
    struct slice names;
    struct slice values;
};

enum result_shape {
    RESULT_INTEGER = 0,
    RESULT_NULL = 1,
    RESULT_NULL_ARRAY = 2,
    RESULT_BULK = 3,   /* one value */
    RESULT_ARRAY = 4,  /* `number` values */
    RESULT_STATUS = 5, /* its text is the one value */
    RESULT_ERROR = 6,  /* likewise */
    RESULT_SCAN = 7,   /* `number` is the cursor, and the values are names */
};

struct result {
    uint8_t shape;
    uint64_t number;
    struct slice values;
};

void message_put_head(struct buffer *out, struct message_head head);
void message_put_order(struct buffer *out, const struct wire_order *order);
void message_put_outcome(struct buffer *out, struct outcome outcome);
void message_put_operation(struct buffer *out, const struct operation *operation);
void message_put_result(struct buffer *out, struct result result);

/* Each takes one item off the front, and returns false at the end or at a malformed one. */
bool message_next_head(struct slice *rest, struct message_head *head);
bool message_next_order(struct slice *rest, struct wire_order *order);
bool message_next_outcome(struct slice *rest, struct outcome *outcome);
bool message_next_operation(struct slice *rest, struct operation *operation);
bool message_next_result(struct slice *rest, struct result *result);
bool message_next_item(struct slice *rest, struct slice *name_or_value);

/* The first of a run of names or values, or nothing. */
struct slice message_first_item(struct slice items);

size_t message_count_items(struct slice items);
