/* Resuming, on one worker, as a state machine with no I/O: batches, answers and the time go in, and
 * calls and messages come out. docs/architecture.md explains how it works.
 *
 * A session is one resumable client's connection. The client itself is opaque here. */
#pragma once

#include "server/pubsub/resume/options.h"
#include "server/pubsub/resume/protocol.h"

/* None may call back into this module. Slices are only borrowed. */
struct resume_callbacks {
    /* Every member in step has recorded the topics that were added, so confirm them. */
    void (*on_recorded)(void *client);
    /* Send it a message that it missed. `bulks` is as in struct record. */
    void (*on_missed)(void *client, struct topic_id topic, struct slice bulks);
    /* Send it what resume_intercept() has held back. */
    void (*on_held)(void *client, struct slice bytes);
    /* From now on this topic is like any other subscription, which the batches pass over that were
     * made before the first topic of its request was added. */
    void (*on_afresh)(void *client, struct topic_id topic);
    /* It has caught up. If it has resumed, any loss between nodes concerns it, however old. */
    void (*on_caught_up)(void *client, bool has_resumed);
    /* Whether its messages have to go through resume_intercept(). */
    void (*set_intercepting)(void *client, bool is_intercepting);
    /* It cannot be given all that it is owed. Close it, send it nothing more, and end it later. */
    void (*cut)(void *client, const char *reason);

    /* Whether it has read enough of its replay to be sent more. */
    bool (*has_room)(void *client);
    /* Marks the end of all that it has been sent, unless that is not possible now. */
    bool (*ask_receipt)(void *client);
    /* Whether TCP has had all acknowledged up to that mark. */
    bool (*has_receipt)(void *client);
    /* Calls topic_id_append() for each of its subscriptions. */
    void (*list_topics)(void *client, struct buffer *list);
};

/* The node's first worker also gets the holder, and adds its functions to `functions`. */
struct resume *resume_new(const struct resume_options *options,
                          const struct resume_callbacks *callbacks,
                          struct function_table *functions);

/* In the place of the one in its options. */
void resume_set_max_size(struct resume *resume, size_t size);

/* Every session must have ended. */
void resume_free(struct resume *resume);

/* NULL on any other worker than the first. */
const struct holder *resume_holder(const struct resume *resume);

/* For each batch that has a stamp, before the worker runs it. */
void resume_on_batch(struct resume *resume, struct slice records, const struct batch_run *run,
                     uint64_t now_us);

/* Batches were lost between nodes. */
void resume_on_loss(struct resume *resume);

/* Call it at the end of each turn, and at the latest at the time that it returns. */
uint64_t resume_advance(struct resume *resume, uint64_t now_us);

/* Moves the next calls into `records`, which is empty, and returns how many there are. Unless that
 * is zero, run them on all members as one batch, and pass its names to resume_on_answers() once it
 * has settled. There is one such round at a time. */
size_t resume_take_calls(struct resume *resume, struct buffer *records, uint64_t now_us);
void resume_on_answers(struct resume *resume, struct slice names, uint64_t now_us);

/* The number of the next round, which tells the members what is said until then, and of the last
 * that has settled. */
uint64_t resume_next_round(struct resume *resume);
uint64_t resume_settled_round(const struct resume *resume);

/* Whether it has no session, and nothing left to tell. */
bool resume_is_idle(const struct resume *resume);

/* The node is about to close its clients. */
void resume_begin_drain(struct resume *resume);

/* `identity` is copied. */
struct resume_session *resume_open(struct resume *resume, struct slice identity, void *client,
                                   uint64_t now_us);

/* Frees it. ENDING_DRAINED is for one that was handed over, and then closed in turn. */
void resume_end(struct resume_session *session, enum resume_ending ending, uint64_t now_us);

struct slice resume_identity(const struct resume_session *session);

/* From resume_subscribe() until on_caught_up. Its client may then only subscribe to more, and only
 * while resume_may_subscribe(). */
bool resume_is_busy(const struct resume_session *session);
bool resume_may_subscribe(const struct resume_session *session);

/* Adds a topic that the client has not had so far. Its subscription must get every batch from now
 * on, however old. Returns a number for resume_intercept(), where zero stands for a
 * subscription from before the session. */
uint32_t resume_subscribe(struct resume_session *session, struct topic_id topic, uint64_t now_us);
void resume_unsubscribe(struct resume_session *session, struct topic_id topic);

/* Returns true if a live message is not to be sent now: it was replayed, or has to follow a replay.
 * `head` and `body` are its bytes, and `number` is its subscription's. */
bool resume_intercept(struct resume_session *session, uint32_t number, struct stamp stamp,
                      struct slice head, struct slice body);

/* The bytes that wait behind a replay. The caller must bound them. */
size_t resume_held_size(const struct resume_session *session);

/* The counter for how its last resume went, or STAT_COUNT if there was none. */
enum stat_id resume_outcome(const struct resume_session *session);

/* In a drain, fixes the point from which it will resume. Returns false if it is too early for that.
 * That may be in the middle of a replay, which then never catches up. Otherwise give it no further
 * message, and close it once the next round has settled. */
bool resume_hand_over(struct resume_session *session, uint64_t now_us);
