/* What the parts of this folder share. Private to them. */
#pragma once

#include "server/pubsub/resume/resume.h"
#include "tests/sim/resume/subscribers.h"
#include "tests/sim/world.h"

#define NEVER UINT64_MAX
/* The most that bytes take between a node and a subscriber that reads. */
#define MAX_LATENCY_US (5 * MILLISECOND_US)

// NOLINTBEGIN(bugprone-macro-parentheses): `topic` is a name that is being declared
#define FOR_EACH_TOPIC(topic, set)                              \
    for (enum sim_topic topic = 0; topic < SIM_TOPICS; topic++) \
        if (ONLY(topic) & (set))
// NOLINTEND(bugprone-macro-parentheses)

/* What one subscriber has had of a message, on one topic. */
struct reading {
    struct stream *stream; /* the last on which it was read */
    uint64_t sent_us;
    unsigned count;
    bool is_excused;
};

struct publication {
    size_t id;
    struct worker *source;
    struct stamp stamp;
    unsigned topics; /* that it matches */
    struct blob *bulks;
    uint64_t sent_us;
    uint64_t sent_step;
    bool is_answered;
    size_t deliveries;
    uint64_t run_by;                          /* a set of processes */
    struct publication *previous[SIM_TOPICS]; /* of its source */
    struct reading readings[MAX_SUBSCRIBERS][SIM_TOPICS];
};

struct worker {
    struct server *server;
    size_t id;
    struct resume *resume;
    struct function_table functions;
    struct stamp next_stamp;
    struct ring tasks;
    struct ring streams; /* those that it has not closed */
    uint64_t wake_us;
    uint64_t round;
    uint64_t settled_sequence; /* of its last round */
    bool is_round_known;       /* every node had run the last when it settled */
    struct publication *latest[SIM_TOPICS];
    struct ring made_us; /* when it made each of its batches */
};

/* A process's part in this. It is kept after the process has ended, for the checker. */
struct server {
    struct process *process;
    struct worker workers[MAX_WORKERS];
    struct stats stats[MAX_WORKERS];
    struct stats_set stats_set; /* whose count is that of the workers */
    struct budget budget;
    struct hash_key key;
    struct list batches;
    struct ring incoming;
    uint64_t drain_started_us; /* NEVER unless it is leaving */
    uint64_t drain_time_us;

    /* The checker's. */
    struct ring last_run; /* by worker: the sequence that the holder has got to */
    uint64_t joined_us;
    uint64_t ended_us;
    uint64_t skipped_us;                  /* when the last batch was made that it has passed over */
    bool has_lost;                        /* batches, as the cluster reports */
    uint64_t hole_us;                     /* when it last passed over some for that reason */
    uint64_t slow_us;                     /* when a worker last ran one that was not fresh */
    uint64_t late_us;                     /* when it last ran one that was half a window old */
    uint64_t counted;                     /* failures and doubts, when it last logged one */
    const struct worker *answered_worker; /* whose round settled last */
};

enum reply_kind {
    REPLY_LIVE,
    REPLY_REPLAYED,
    REPLY_SUBSCRIBED,
    REPLY_UNSUBSCRIBED,
    REPLY_END, /* the node has half-closed */
};

/* What a node sends to a subscriber. */
struct sent {
    enum reply_kind kind;
    unsigned topics; /* just one, for a message */
    struct publication *publication;
    uint64_t sent_us;
    uint64_t acknowledged_us;
};

struct sim_command {
    enum {
        SIM_SUBSCRIBE,
        SIM_UNSUBSCRIBE,
        SIM_QUIT
    } kind;
    unsigned topics;
    uint64_t due_us;
};

/* The node's end of a stream, as server/pubsub/resumable.c and the registry have it. */
struct endpoint {
    struct resume_session *session;
    unsigned topics;
    uint64_t since_us[SIM_TOPICS];
    uint32_t numbers[SIM_TOPICS];
    uint64_t subscriber_since_us;
    unsigned requested; /* while the session is busy */
    uint64_t requested_us;
    uint64_t awaited_round;
    unsigned unsubscribed; /* which is confirmed after that round */
    size_t receipt;
    bool is_intercepted;
    bool is_finishing;
    bool is_handed_over;
    bool is_half_closed;
    bool is_cut;
};

/* What the checker knows of a stream. */
struct stream_record {
    struct ring latest; /* by worker: struct latest */
    unsigned owed;      /* the topics of the pending request that had a claim */
    unsigned afresh;    /* those that started afresh */
    unsigned unwanted;  /* those on which nothing may be replayed */
    unsigned live;      /* those on which it has read a message that was not replayed */
    bool is_looking_up; /* in the round that is under way */
    /* Sets of processes: those that answered the last look-up, and that knew each topic then. */
    uint64_t in_reach;
    uint64_t knowing[SIM_TOPICS];
    unsigned topics;   /* all that it has asked for */
    unsigned shared;   /* with a connection that its subscriber had left, as far as its node knew */
    bool is_overtaken; /* such a connection has subscribed after this one began */
    uint64_t ended_us; /* its session */
    uint64_t opened_us; /* by its first command */
    uint64_t requested_us;
    uint64_t flowing_since_us;
    uint64_t telling_safe_us; /* in the round that is under way */
    uint64_t safe_us;         /* what it was sent until then must not be repeated */
    bool is_drain_known;      /* to every node, before it was half-closed */
    uint64_t ending_round;    /* that tells of its drain */
    bool is_exact;            /* which every node heard in time */
    size_t exact_until;       /* the last stream that this binds */
    const struct publication *repeated;
};

/* One TCP connection, from its start until the sim's end. */
struct stream {
    size_t id;
    struct sim_subscriber *subscriber;
    struct worker *worker;
    uint64_t latency_us;
    size_t window; /* of replies that are acknowledged and not read */

    struct ring sent;
    size_t acknowledged;
    size_t read;
    bool is_broken;
    struct ring commands;
    uint64_t left_us;    /* when the subscriber did */
    uint64_t hang_up_us; /* when the node will see that */
    bool was_read_out;

    struct endpoint endpoint;
    struct stream_record record;
};

/* What one subscriber may expect on one topic. */
struct claim {
    enum {
        CLAIM_NONE,    /* nothing may be replayed */
        CLAIM_UNSURE,  /* nodes may or may not hold something */
        CLAIM_RECORDED /* it is owed all that was published after `since_step` */
    } state;
    uint64_t since_step;
    /* The batches that recorded it: the first, and the last, which was for `stream`. */
    const struct worker *first_worker;
    uint64_t first_sequence;
    const struct stream *stream;
    uint64_t last_sequence;
    bool was_overtaken; /* on the stream before that */
    uint64_t holders;   /* the processes that were in a position to keep its messages */
    uint64_t needed_us; /* nothing before this has to be kept for it */
    uint64_t heard_us;  /* when its node last spoke for it */
    uint64_t lapsed_us; /* when that last ended a silence as long as the window */
};

struct sim_subscriber {
    struct sim *sim;
    size_t id;
    char name[16];
    struct stream *stream; /* NULL while it is away */
    unsigned wanted;
    unsigned subscribed; /* on this stream, confirmed or not */
    unsigned unconfirmed;
    bool is_quitting;
    uint64_t stalled_until_us;
    uint64_t close_delay_us; /* after it has read the end */
    bool is_random;
    struct claim claims[SIM_TOPICS];
};

struct subscribers {
    struct resume_settings settings;
    struct sim_subscriber each[MAX_SUBSCRIBERS];
    size_t count;
    unsigned action_percent; /* how restless the random ones are */
    bool are_settling;
    /* Pointers to all that there have been, by id. */
    struct ring publications;
    struct ring workers;
    struct ring streams;
};

static inline const struct resume_settings *settings_of(const struct sim *sim)
{
    return &sim->subscribers->settings;
}

static inline struct sim *sim_of(const struct worker *worker)
{
    return worker->server->process->sim;
}

static inline struct process *process_of(const struct stream *stream)
{
    return stream->worker->server->process;
}

static inline bool stream_is_current(const struct stream *stream)
{
    return stream->subscriber->stream == stream;
}

/* For sets of processes. */
static inline uint64_t process_bit(const struct process *process)
{
    CHECK(process->id < 64);
    return 1ULL << process->id;
}
