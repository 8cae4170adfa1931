/* Every node has a holder, on its first worker. It records what sessions anywhere in the cluster
 * say of themselves, keeps the messages that they may need, and serves those who come back. */
#pragma once

#include "server/pubsub/resume/expired.h"
#include "server/pubsub/resume/ledger.h"

struct holder {
    struct ledger ledger;
    struct sources *sources; /* its worker's */
    uint64_t now_us;
    uint64_t tick_us;
    struct ring snapshots; /* marks of where this node was, a tick apart */
    uint64_t loss_offset;  /* when batches were last lost between nodes */
    struct expired expired;
    bool is_stopping;

    /* What is left for the batch that is running. */
    size_t filing_allowance;
    size_t chunk_allowance;
};

/* One call, as the holder runs it. */
struct holder_call {
    struct holder *holder;
    struct ledger *ledger;
    const struct batch_run *run;
    struct resume_call call;
    uint64_t made_us;   /* at the latest */
    uint64_t opened_us; /* the session, likewise */
};

void holder_init(struct holder *holder, const struct resume_options *options,
                 struct sources *sources, struct function_table *functions);
void holder_fini(struct holder *holder);

/* Before the batch runs. `skipper` is what sources_note() returned for it. */
void holder_on_batch(struct holder *holder, struct slice records, const struct batch_run *run,
                     const struct source *skipper, uint64_t now_us);

void holder_on_loss(struct holder *holder);

/* Frees what is no longer needed. Returns when to call it again, at the latest. */
uint64_t holder_advance(struct holder *holder, uint64_t now_us);

/* Whether messages are being kept for a session that has ended, or has not been heard of. */
bool holder_is_absent(const struct holder *holder, const struct held_session *session);

/* For holder_functions.c: where a position lies in the backlog. It only borrows the position. */
struct mark holder_locate(const struct holder *holder, struct position *position);
void holder_take_snapshot(struct holder *holder);
