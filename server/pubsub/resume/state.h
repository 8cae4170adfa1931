/* What the parts of a worker's side share. Private to this folder. */
#pragma once

#include "server/pubsub/resume/holder.h"
#include "server/pubsub/resume/resume.h"

enum request_stage {
    STAGE_LOOK_UP,
    STAGE_SUBSCRIBE,
    STAGE_FETCH,
};

/* The topics of one command, or of a few in a row, until the client has caught up. See request.c.
 */
struct resume_request {
    enum request_stage stage;
    bool has_begun;
    bool is_sent;
    bool is_outdated; /* the look-up that is under way, by a loss */
    bool is_confirmed;
    unsigned look_ups_left;
    uint64_t opened_us;
    uint64_t patient_until_us;
    uint64_t retry_us;

    struct buffer topics;
    uint32_t first_number;
    uint32_t count;
    struct position *held_from; /* the worker's, when the client's messages began to wait */
    struct position *start;     /* the worker's, when they began to get live messages */
    struct buffer answers;      /* struct resume_answer each, while a round's are being read */

    /* From the chosen offer. `found` is empty if all start afresh. */
    struct buffer found;
    struct buffer found_topics;
    struct topic_id *found_index; /* into those */
    size_t found_count;
    struct position *replay_end;
    struct position *furthest; /* that any holder was */
    enum stat_id outcome;
    uint64_t holder;
    uint64_t offset;
    uint64_t end_offset;
    struct buffer undelivered; /* chunks, since the end of the last batch */

    /* Only whole batches are replayed, so that another holder, or the next connection, can go on.
     */
    struct position *replayed; /* NULL until the first */
    size_t replayed_count;     /* topics */
};

struct resume_session {
    struct resume *resume;
    void *client;
    uint64_t id;
    uint64_t opened_us;
    struct list link;
    struct list call_link; /* in `due`, `sent` or `waiting` */
    struct resume_request *request;
    bool has_looked_up;
    bool is_announcement_due;
    bool is_being_announced;
    bool is_cut;
    enum stat_id outcome;

    /* See filter.c. */
    uint32_t next_number;
    struct ring filters;
    struct buffer held;
    struct position *floor;      /* it is owed nothing up to here, on any topic */
    struct position *furthest;   /* that any holder was when it resumed */
    struct position *unfiltered; /* the furthest replay whose filter has been lifted */
    uint64_t resumed_us;         /* zero if it has not, or not lately */

    /* See checkpoint.c. */
    struct position *unacknowledged;
    uint32_t unacknowledged_replay;
    struct ring acknowledged;
    bool has_missed_tick;
    struct position *handed_over_at;

    size_t identity_size;
    char identity[];
};

struct resume {
    struct resume_options options;
    const struct resume_callbacks *callbacks;
    struct sources sources;
    struct holder *holder;
    uint64_t made_us; /* of the batch that is running */

    struct map by_id;
    uint64_t last_id;
    struct list sessions;
    struct list unvisited; /* the others, while a tick goes through them */
    struct position *tick_position;
    uint64_t tick_us;

    struct buffer calls; /* for the next round, ahead of those of `due` */
    size_t call_count;
    struct list due;
    struct list sent;
    struct list waiting; /* for time to pass, or for their clients to read */
    uint64_t poll_us;
    uint64_t round;
    uint64_t settled_round;
    uint64_t drain_round; /* which settles before any is handed over; zero until it is known */
    bool is_draining;
};

static inline bool request_has_found(const struct resume_request *request, size_t index)
{
    return index < request->found.size && request->found.data[index];
}

static inline struct resume_session *session_of(struct list *link)
{
    return CONTAINER_OF(link, struct resume_session, link);
}

static inline struct resume_session *session_of_call(struct list *call_link)
{
    return CONTAINER_OF(call_link, struct resume_session, call_link);
}

static inline void resume_add_call(struct resume *resume, const struct resume_call *call)
{
    resume_call_append(&resume->calls, call);
    resume->call_count++;
}

static inline struct resume_call session_call(const struct resume_session *session,
                                              enum resume_function function, uint64_t now_us)
{
    return (struct resume_call){.function = (uint8_t)function,
                                .identity = resume_identity(session),
                                .session = session->id,
                                .age_us = now_us - session->opened_us};
}

/* Has it make its next call, unless it is in line for that already. */
static inline void session_schedule(struct resume_session *session)
{
    if (!list_is_linked(&session->call_link))
        list_append(&session->resume->due, &session->call_link);
}

static inline void session_cut(struct resume_session *session, const char *reason)
{
    if (!session->is_cut)
        session->resume->callbacks->cut(session->client, reason);
    session->is_cut = true;
}
