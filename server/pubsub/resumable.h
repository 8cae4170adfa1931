/* One worker's resumable clients: connects resume/ to their connections, the registry, batches and
 * the clock. */
#pragma once

#include "common/ring.h"
#include "server/calls/batch.h"
#include "server/client/client.h"
#include "server/pubsub/absentees.h"
#include "server/pubsub/fanout.h"
#include "server/pubsub/resume/resume.h"

#define RESUMABLE_PREFIX "resume:"

/* Zeroed if resuming is turned off. */
struct resumables {
    struct resume *resume;
    struct batch_runner *runner;
    struct fanout *fanout;
    struct absentees *absentees;
    struct ring awaited; /* pending replies that wait for a round to settle */
    uv_timer_t timer;
    uint64_t timer_us;
    bool has_work;
};

void resumables_init(struct resumables *resumables, const struct resume_options *options,
                     struct batch_runner *runner, struct fanout *fanout,
                     struct absentees *absentees);

/* They must be idle. Call resumables_fini() after the loop has ended. */
void resumables_close(struct resumables *resumables);
void resumables_fini(struct resumables *resumables);

/* Call it at the end of each turn, after the batcher's flush. */
void resumables_advance(struct resumables *resumables);

/* Whether the loop should turn again without waiting for an event. */
bool resumables_have_work(const struct resumables *resumables);

void resumables_begin_drain(struct resumables *resumables);
bool resumables_are_idle(const struct resumables *resumables);

/* Whether the client asks to be resumable. */
bool resumables_serve(const struct resumables *resumables, const struct client *client);

/* Before a command that subscribes: starts or ends the client's session, as its user and its name
 * now call for. */
void resumable_identify(struct resumables *resumables, struct client *client);

/* The rest is for a client that has `resumable`. */

/* Takes a subscription that has just been made. The running command's reply then waits until the
 * cluster has recorded it, and the next command until the client has caught up. */
void resumable_subscribe(struct client *client, struct topic_id topic,
                         struct subscription *subscription);

/* Whether another command that subscribes may follow one that is pending. */
bool resumable_may_subscribe(const struct client *client);

void resumable_unsubscribe(struct client *client, struct topic_id topic);

/* Has the running command's reply wait until the cluster has heard all that was said so far. */
void resumable_await_members(struct client *client);

/* Ends its session, and nothing is kept for it. The running command's reply waits for that. */
void resumable_quit(struct client *client);

/* It gets no more messages. Its session ends, unless it was handed over. */
void resumable_leave(struct client *client);

/* In a drain, returns whether the client can be finished now; if so, finish it at once. */
bool resumable_hand_over(struct client *client);

/* Before the client is freed. */
void resumable_free(struct client *client);

/* For fan-out to a client that `is_intercepted`. Returns true if the message is not to be sent. */
bool resumable_intercept(const struct subscription *subscription, struct stamp stamp,
                         struct slice head, struct slice body);

/* One word for CLIENT INFO. */
const char *resumable_state(const struct client *client);
