/* One call on its way round: a worker runs it on its own registry, sends it to visit the node's
 * other workers and perhaps the bus, and adds up what comes back. Threads share only the records,
 * which do not change, and each visit belongs to one thread at a time. */
#pragma once

#include "cluster/cluster.h"
#include "common/mailbox.h"
#include "server/pubsub/tally.h"

struct worker;

struct visit {
    struct task task;
    struct call *call;
    struct worker *host;
    struct tally tally;
};

struct call {
    struct list link;
    struct worker *home;
    struct blob *records;
    size_t record_count; /* for our own calls only */
    uint64_t made_us;
    bool is_foreign;
    struct cluster_batch_id id; /* if foreign */

    struct tally tally; /* of this node */
    size_t workers_out;
    bool is_on_bus;
    struct visit bus; /* its tally is that of the other members */
    struct visit visits[];
};

/* A call that all subscriptions get, whatever their age. */
struct call *call_new(struct worker *home);
void call_free(struct call *call);

/* Takes over the caller's reference to `records`, runs them from byte `offset` on the home worker,
 * and starts the visits to the others. */
void call_start(struct call *call, struct blob *records, size_t offset);

void call_send_to_bus(struct call *call);

/* For cluster_application, whose tokens are calls. */
void call_on_answer(void *context, void *token, struct slice answer);
void call_on_settled(void *context, void *token);
