/* What a subscriber's worker tells the holders, as calls on all members, and what they answer. All
 * of it crosses the bus, so numbers never change and fields are only added at the end. */
#pragma once

#include "server/calls/functions.h"
#include "server/pubsub/resume/position.h"
#include "server/pubsub/topic.h"

enum resume_function {
    /* Who holds something for these topics of this identity? Each holder makes an offer, and starts
     * to keep the messages of those that are new to it. The kind says if it is the session's first.
     */
    RESUME_LOOK_UP = FUNCTIONS_OF_RESUME,
    /* The topics are now this session's. The kind is an enum subscribe_kind, and the position
     * is the furthest that its caller knows of. */
    RESUME_SUBSCRIBE,
    RESUME_UNSUBSCRIBE,
    /* One holder answers with a chunk of what the topics missed between two of its offsets, but for
     * what the position covers. */
    RESUME_FETCH,
    /* The sessions in `list` are alive, and safe up to the position if there is one. A holder
     * answers for each that it lacks in whole or in part. */
    RESUME_CHECKPOINT,
    /* The kind is an enum resume_ending. With ENDING_QUIT, the position is as above. */
    RESUME_END,
    /* The session has read the replay of these topics up to the position. */
    RESUME_ADVANCE,
};

enum subscribe_kind {
    SUBSCRIBE_AFRESH,    /* from the position on */
    SUBSCRIBE_RESUMED,   /* from where each was in its last session */
    SUBSCRIBE_ANNOUNCED, /* all that the session has, for holders that asked */
};

enum resume_ending {
    ENDING_BROKEN,   /* its last checkpoint stands */
    ENDING_DRAINING, /* it is about to be closed, and another ending will follow */
    ENDING_DRAINED,  /* it has read all up to the position, and nothing more */
    ENDING_QUIT,
};

/* A topic in a list of them. */
struct topic_id {
    enum topic_kind kind;
    struct slice name;
};

void topic_id_append(struct buffer *list, struct topic_id topic);

/* Takes the first off a list. Returns false at the end, or at a malformed one. */
bool topic_id_next(struct slice *list, struct topic_id *topic);

/* The arguments of any of the functions. Each leaves zero those that it has no use for. */
struct resume_call {
    uint8_t function;
    uint8_t kind;
    struct slice identity;
    uint64_t session;
    uint64_t age_us;   /* of the session */
    struct slice list; /* of topics, or of sessions */
    struct position *position;
    uint64_t holder;
    uint64_t start;
    uint64_t end;
};

void resume_call_append(struct buffer *records, const struct resume_call *call);

/* The caller holds a reference to the position, which is NULL if it is empty. */
struct resume_call resume_call_decode(const struct record *record);

enum answer_type {
    ANSWER_OFFER,
    ANSWER_CHUNK,
    ANSWER_LACKING,
};

/* How an offer or a chunk stands. */
enum answer_flag {
    ANSWER_KNOWS_IDENTITY = 1 << 0,
    ANSWER_EXPIRED = 1 << 1,    /* it did know the identity or a topic, until the window passed */
    ANSWER_OVERFLOWN = 1 << 2,  /* messages were dropped for max-resume-size */
    ANSWER_INCOMPLETE = 1 << 3, /* messages are missing for any other reason */
    ANSWER_DRAINING = 1 << 4,   /* the last session's ending is about to be known */
    ANSWER_OVERLAPS = 1 << 5,   /* the backlog starts before what the subscriber has read */
    ANSWER_LOOKS_LIVE = 1 << 6, /* nobody has said that the last session ended */
    ANSWER_IN_DOUBT = 1 << 7,   /* the holder may have lost batches between nodes meanwhile */
    ANSWER_STOPPING = 1 << 8,   /* the holder's node is being drained */
};

#define ANSWER_UNUSABLE (ANSWER_OVERFLOWN | ANSWER_INCOMPLETE)

/* A name in a batch's result. */
struct resume_answer {
    enum answer_type type;
    uint64_t session;
    uint64_t holder;
    unsigned flags;
    uint64_t offset; /* where an offer's backlog ends, or where the next chunk starts */
    /* An offer has a byte for each topic, which is 1 if it was found. A chunk has pairs: a piece of
     * a message, and the indices of its topics, of which there are none until the last piece. */
    struct slice body;
    /* What an offer's backlog leads up to. For a chunk, the batches that end in it, the last of
     * them after `whole_size` bytes. */
    struct position *position;
    size_t whole_size;
};

void resume_answer_push(struct batch_result *result, const struct resume_answer *answer);

/* Takes the first off a result's names. The caller holds a reference to the position. */
bool resume_answer_next(struct slice *names, struct resume_answer *answer);
